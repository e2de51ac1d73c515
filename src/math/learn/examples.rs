//! The compiled kernels of `cubins/math/examples.cu`.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cubin::Cubin;
use crate::files::{corpus, read};
use crate::isa::Target;
use crate::math::graph::{Graph, Input, Magnitude, NodeId};
use crate::math::operation::Kind;
use crate::math::signature::Language;
use crate::math::values::Traced;
use crate::math::{Recogniser, ptx, trace::trace};

/// The examples multiply their result by this.
const RESULT_MARK: f64 = 77777.0;
/// The later ones are of `halves.h`, and may call any function of the first two.
const TYPES: [&str; 6] = ["double", "float", "half", "half2", "nv_bfloat16", "nv_bfloat162"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arguments {
    Variables,
    OneConstant,
    Constants,
}

pub struct Example {
    /// Whether it is of halves, its place in its list of functions, and its type's in `TYPES`.
    pub function: (bool, u32, usize),
    pub label: String,
    pub arguments: Arguments,
    /// The file and the kernel, for messages.
    pub origin: String,
    pub graph: Graph,
}

/// For each function, the numbers that its text holds when its arguments are variables.
pub type Literals = FxHashMap<(bool, u32, usize), FxHashSet<Magnitude>>;

/// Some only reach the arithmetic through a select, until a constant argument decides that.
pub fn literals() -> Literals {
    let mut literals = Literals::default();
    for path in ptx_files() {
        for kernel in ptx::functions(&read(&path)) {
            let example = Example::new("", kernel.name, Graph::default());
            let Some(example) = example.filter(|e| e.arguments == Arguments::Variables) else {
                continue;
            };
            let numbers = kernel.literals().map(|bits| {
                u32::try_from(bits).map_or(f64::from_bits(bits), |bits| f32::from_bits(bits).into())
            });
            literals.entry(example.function).or_default().extend(numbers.map(Magnitude::of));
        }
    }
    literals
}

/// They lie beside the cubins.
fn ptx_files() -> Vec<PathBuf> {
    let folder = std::fs::read_dir(corpus()[0].parent().unwrap()).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
    paths.sort();
    paths
}

impl Example {
    /// Those in the corpus: simpler functions first, and for each function the files by name.
    pub fn all(language: Language) -> Vec<Self> {
        let mut examples = Vec::new();
        let paths = if language == Language::Ptx { ptx_files() } else { corpus() };
        for path in paths {
            let (bytes, file) = (read(&path), path.file_name().unwrap().to_str().unwrap());
            if language == Language::Ptx {
                let kernels = ptx::functions(&bytes);
                examples.extend(kernels.filter_map(|f| Self::new(file, f.name, ptx::trace(&f))));
                continue;
            }
            let cubin = Cubin::parse(&bytes).unwrap();
            let recogniser = Recogniser::new(&cubin, Target::of(cubin.arch()).unwrap());
            for code in cubin.code() {
                examples.extend(Self::new(file, code.name, trace(&recogniser.section(code))));
            }
        }
        examples.sort_by_key(|example| (example.function, example.arguments));
        examples
    }

    fn new(file: &str, kernel: &str, graph: Graph) -> Option<Self> {
        let fields: Vec<_> = kernel.split("__").collect();
        let ["k", order, label, _, number, kind] = fields[..] else { return None };
        let number = TYPES.iter().position(|&known| known == number)?;
        Some(Self {
            function: (number >= 2, order.parse().ok()?, number),
            label: label.replace('_', "/"),
            arguments: match kind {
                "general" => Arguments::Variables,
                "folded" => Arguments::OneConstant,
                _ => Arguments::Constants,
            },
            origin: format!("{file} {kernel}"),
            graph,
        })
    }

    /// For each node, whether it is fused, or is half of a pair that ptxas may fuse.
    pub fn fused(&self) -> Vec<bool> {
        let nodes = &self.graph.nodes;
        let mut fused: Vec<_> = nodes.iter().map(|node| node.operation.is(Kind::Fma)).collect();
        let is_free = |index: usize, kind| nodes[index].may_fuse && nodes[index].operation.is(kind);
        for sum in (0..nodes.len()).filter(|&index| is_free(index, Kind::Add)) {
            let sources = nodes[sum].inputs.into_iter().filter_map(|input| match input {
                Input::Variable(Traced::Result(source)) => Some(source),
                _ => None,
            });
            for product in sources.filter(|source| is_free(source.index(), Kind::Multiply)) {
                (fused[sum], fused[product.index()]) = (true, true);
            }
        }
        fused
    }

    pub fn is_mark(&self, node: usize) -> bool {
        self.graph.nodes[node].inputs.contains(&Input::Constant(Magnitude::of(RESULT_MARK)))
    }

    pub fn sources(&self, input: Input) -> impl Iterator<Item = NodeId> {
        self.graph.sources(input)
    }

    /// For each node, whether it is a result or feeds no other arithmetic.
    pub fn ends(&self) -> Vec<bool> {
        let mut is_used = vec![false; self.graph.nodes.len()];
        let mut is_result = is_used.clone();
        for (index, node) in self.graph.nodes.iter().enumerate() {
            let flags = if self.is_mark(index) { &mut is_result } else { &mut is_used };
            for source in node.inputs.into_iter().flat_map(|input| self.sources(input)) {
                flags[source.index()] = true;
            }
        }
        is_used
            .into_iter()
            .zip(is_result)
            .map(|(is_used, is_result)| is_result || !is_used)
            .collect()
    }
}
