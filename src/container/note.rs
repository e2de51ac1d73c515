//! What a user should know about a file besides its entries.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContainerNote {
    /// Code only fitted as zstd, in a file that older drivers could read before.
    NeedsNewerDriver,
    Moved,
    /// Cubins that lie in a host file's data, where their lengths cannot change.
    LooseCubins,
    LoosePtx,
    /// The host linker will compile the object again, from a copy that we cannot read.
    HostLto,
}

impl fmt::Display for ContainerNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NeedsNewerDriver => {
                "to fit, some code is now compressed with zstd, which the input did not need: \
                 the output needs a driver for CUDA 12.4 (version 550) or newer"
            }
            Self::Moved => {
                "the new code did not fit in place, so the fatbins moved to a new segment at the \
                 end of the file"
            }
            Self::LooseCubins => {
                "cubins in the file's data, outside any fatbin; split them before they are embedded"
            }
            Self::LoosePtx => {
                "PTX text in the file's data, outside any fatbin; split it before it is embedded"
            }
            Self::HostLto => {
                "whatever GPU code the host compiler's -flto data holds; split the linked file"
            }
        })
    }
}
