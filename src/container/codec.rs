//! The compression of fatbin entries.

use std::borrow::Cow;
use std::io::{self, Read};

use lz4::block::CompressionMode;

use super::error::{ContainerError, PayloadDamage, Result};

/// The most that one entry may unpack to. NVIDIA's largest are some tens of megabytes.
const MAX_UNPACKED: usize = 1 << 30;

/// One byte of an LZ4 block stands for at most this many.
const MAX_LZ4_RATIO: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    Stored,
    /// One raw block, without frame or size.
    Lz4,
    Zstd,
}

/// A codec with its level, from the quickest to the one that packs tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    Store,
    Lz4Quick,
    Lz4Tight,
    ZstdQuick,
    ZstdTight,
    ZstdTightest,
}

impl Codec {
    pub fn least_effort(self) -> Effort {
        match self {
            Self::Stored => Effort::Store,
            Self::Lz4 => Effort::Lz4Quick,
            Self::Zstd => Effort::ZstdQuick,
        }
    }
}

/// An entry's bytes as the file holds them, less any padding.
#[derive(Clone)]
pub(super) struct Packed<'a> {
    pub codec: Codec,
    pub bytes: Cow<'a, [u8]>,
    /// As the entry's header claims it.
    pub unpacked_len: usize,
}

impl Packed<'_> {
    pub fn new(plain: Cow<[u8]>, effort: Effort) -> Result<Self> {
        let unpacked_len = plain.len();
        let lz4 = |mode| (Codec::Lz4, lz4::block::compress(&plain, Some(mode), false));
        let zstd = |level| (Codec::Zstd, zstd::bulk::compress(&plain, level));
        let (codec, bytes) = match effort {
            Effort::Store => (Codec::Stored, Ok(plain.into_owned())),
            Effort::Lz4Quick => lz4(CompressionMode::DEFAULT),
            Effort::Lz4Tight => lz4(CompressionMode::HIGHCOMPRESSION(6)),
            Effort::ZstdQuick => zstd(3),
            Effort::ZstdTight => zstd(10),
            Effort::ZstdTightest => zstd(19),
        };
        let mut bytes = bytes.map_err(ContainerError::Compression)?;
        bytes.shrink_to_fit();
        Ok(Self { codec, bytes: bytes.into(), unpacked_len })
    }

    pub fn unpack(&self) -> Result<Cow<'_, [u8]>> {
        let claimed = self.unpacked_len;
        let damaged = ContainerError::DamagedPayload;
        let plain = match self.codec {
            Codec::Stored => return Ok(Cow::Borrowed(&self.bytes)),
            _ if claimed > MAX_UNPACKED => {
                return Err(ContainerError::EntryTooLarge { claimed, limit: MAX_UNPACKED });
            }
            Codec::Lz4 if claimed / MAX_LZ4_RATIO > self.bytes.len() => {
                return Err(damaged(PayloadDamage::TooShort { claimed }));
            }
            Codec::Lz4 => {
                let mut plain = Vec::new();
                plain.try_reserve_exact(claimed).map_err(io::Error::from).and_then(|()| {
                    plain.resize(claimed, 0);
                    let size = Some(claimed as i32);
                    let len = lz4::block::decompress_to_buffer(&self.bytes, size, &mut plain)?;
                    plain.truncate(len);
                    Ok(plain)
                })
            }
            // Streamed, so that memory follows what the frame holds and not what it claims.
            Codec::Zstd => zstd::Decoder::with_buffer(&*self.bytes).and_then(|decoder| {
                let mut plain = Vec::new();
                decoder.single_frame().take(claimed as u64 + 1).read_to_end(&mut plain)?;
                Ok(plain)
            }),
        };
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::OutOfMemory => ContainerError::OutOfMemory { bytes: claimed },
            _ => damaged(PayloadDamage::Decoding(error)),
        };
        match plain.map_err(failed)? {
            plain if plain.len() == claimed => Ok(plain.into()),
            _ => Err(damaged(PayloadDamage::OtherLength { claimed })),
        }
    }
}
