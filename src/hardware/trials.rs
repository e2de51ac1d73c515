//! The kernels that the hardware check runs. They are built into the program.

use serde::Deserialize;

use super::error::{HardwareError, Result};
use super::{arithmetic, generate};
use crate::device::Device;
use crate::emu::Emulator;
use crate::isa::Arch;
use crate::launch::{Argument, Buffer, Element, Launch, LaunchError};

pub(super) struct Trial {
    pub name: String,
    pub cubin: Vec<u8>,
    pub launch: Launch,
    /// Whether it tries the rewriter too, and not just the emulator.
    pub is_split: bool,
}

struct Fixture {
    name: &'static str,
    /// By the major number of the architecture.
    builds: &'static [(u16, &'static [u8])],
    inputs: Inputs,
}

enum Inputs {
    /// The JSON of a [`Case`].
    Case(&'static str),
    /// The kernel, the threads of its one block, and its arguments.
    Launch(&'static str, u32, &'static str),
}

macro_rules! fixture {
    (case $name:ident $($more:literal)*) => {{
        let json = include_str!(concat!("../../cubins/src/cases/", stringify!($name), ".json"));
        fixture!($name $($more)*, Inputs::Case(json))
    }};
    ($name:ident $($more:literal)*, $inputs:expr) => {
        Fixture { name: stringify!($name), builds: fixture!(@builds $name 7 8 9 $($more)*), inputs: $inputs }
    };
    (@builds $name:ident $($major:literal)*) => {
        &[$(($major, include_bytes!(concat!("../../cubins/sm_", $major, "0/", stringify!($name), ".cubin")))),*]
    };
}

const PLAIN: &str = "f32[8192] f32[8192]=normal";
const SELECTING: &str = "f32[8192] f32[8192]=normal i32[64]=uniform(0,8)";
const LOOPING: &str = "f32[16384] f32[16384]=uniform(-0.5,0.5) i32:3";
const HORNER: &str = "i32:1000 f32[1000]=uniform f32[1000]";
const SGEMM: &str = "i32:128 i32:128 i32:16 f32:1.5 f32[16,128]=normal f32[16,128]=normal f32:0.3 \
                     f32[128,128]=normal";

const FIXTURES: &[Fixture] = &[
    fixture!(case double_word),
    fixture!(case mirror_stencil),
    fixture!(case range_edges 10 12),
    fixture!(case scaled_max),
    fixture!(case serial_dot),
    fixture!(case sqrt_negative),
    fixture!(case veltkamp_call),
    fixture!(case wanted_residual),
    fixture!(divide 10 12, Inputs::Launch("divide", 64, PLAIN)),
    fixture!(switch_table 10 12, Inputs::Launch("switch_table", 64, SELECTING)),
    fixture!(noinline, Inputs::Launch("noinline_call", 64, PLAIN)),
    fixture!(indirect, Inputs::Launch("indirect", 64, SELECTING)),
    fixture!(virtual, Inputs::Launch("virtual_call", 64, SELECTING)),
    fixture!(recursion, Inputs::Launch("recursion", 64, SELECTING)),
    fixture!(warp_sync, Inputs::Launch("warp_sync", 64, SELECTING)),
    fixture!(long_loop, Inputs::Launch("long_loop", 32, LOOPING)),
    fixture!(pressure, Inputs::Launch("pressure", 32, LOOPING)),
    fixture!(launch_bounds, Inputs::Launch("launch_bounds", 32, LOOPING)),
    fixture!(horner, Inputs::Launch("horner", 96, HORNER)),
    fixture!(sgemm, Inputs::Launch("sgemm", 256, SGEMM)),
];

/// The fixtures that a GPU of `arch` runs, the single instructions, and then the generated kernels.
pub(super) fn for_device(
    arch: Arch,
    generated: u64,
) -> Result<impl Iterator<Item = Result<Trial>>> {
    let fixtures = FIXTURES.iter().filter_map(move |fixture| {
        let (_, cubin) = fixture.builds.iter().find(|(major, _)| *major == arch.number() / 10)?;
        Some(fixture.trial(cubin))
    });
    if fixtures.clone().next().is_none() || !Emulator::default().supports(arch) {
        return Err(HardwareError::Arch(arch));
    }
    let seeds = if generate::template(arch).is_some() { 0..generated } else { 0..0 };
    let single = arithmetic::trials(arch)?.into_iter().map(Ok);
    Ok(fixtures.chain(single).chain(seeds.map(move |seed| {
        let (cubin, launch) = generate::kernel(seed, arch)?;
        Ok(Trial { name: format!("generated-{seed}"), cubin, launch, is_split: true })
    })))
}

impl Fixture {
    fn trial(&self, cubin: &[u8]) -> Result<Trial> {
        let launch = match self.inputs {
            Inputs::Case(json) => {
                serde_json::from_str::<Case>(json).expect("the cases are built in").launch()?
            }
            Inputs::Launch(kernel, threads, args) => {
                let args = Argument::parse_all(&Vec::from_iter(args.split_whitespace()), 0)?;
                Launch::new(kernel, 1, threads, args)
            }
        };
        Ok(Trial { name: self.name.to_owned(), cubin: cubin.to_vec(), launch, is_split: true })
    }
}

/// One warp of `k(in, out, n)`, with every value as bits in hexadecimal.
#[derive(Deserialize)]
struct Case {
    dtype: String,
    n: i32,
    #[serde(rename = "in")]
    input: Vec<String>,
    fused: Vec<String>,
}

impl Case {
    fn launch(&self) -> Result<Launch, LaunchError> {
        let (element, mut input): (Element, _) = (self.dtype.parse()?, Vec::new());
        for value in &self.input {
            input.extend(&Element::U64.parse(value)?.bits.to_le_bytes()[..element.size()]);
        }
        let buffer = |bytes| Buffer::new(element, bytes).map(Argument::Buffer);
        let output = vec![0; self.fused.len() * element.size()];
        Ok(Launch::new("k", 1, 32, vec![buffer(input)?, buffer(output)?, self.n.into()]))
    }
}
