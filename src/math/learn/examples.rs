//! The compiled kernels of `cubins/math/examples.cu`.

use crate::cubin::Cubin;
use crate::isa::Target;
use crate::math::graph::{Graph, Input, Magnitude, NodeId};
use crate::math::{Recogniser, trace::trace};

/// The examples multiply their result by this.
const RESULT_MARK: f64 = 77777.0;

pub struct Example {
    /// The function's precision, and its place in `functions.h`.
    pub function: (String, u32),
    pub label: String,
    pub has_constant_argument: bool,
    /// The file and the kernel, for messages.
    pub origin: String,
    pub graph: Graph,
}

impl Example {
    /// Those in the corpus: simpler functions first, and for each function the files by name.
    pub fn all() -> Vec<Self> {
        let mut examples = Vec::new();
        for path in crate::files::corpus() {
            let bytes = crate::files::read(&path);
            let cubin = Cubin::parse(&bytes).unwrap();
            let recogniser = Recogniser::new(&cubin, Target::of(cubin.arch()).unwrap());
            for code in cubin.code() {
                let fields: Vec<_> = code.name.split("__").collect();
                let ["k", order, label, _, precision, kind] = fields[..] else { continue };
                examples.push(Self {
                    function: (precision.into(), order.parse().unwrap()),
                    label: label.replace('_', "/"),
                    has_constant_argument: kind == "folded",
                    origin: format!("{} {}", path.file_name().unwrap().display(), code.name),
                    graph: trace(&recogniser.section(code)),
                });
            }
        }
        examples.sort_by_key(|example| example.function.clone());
        examples
    }

    pub fn is_mark(&self, node: usize) -> bool {
        self.graph.nodes[node].inputs.contains(&Input::Constant(Magnitude::of(RESULT_MARK)))
    }

    /// The nodes that flow into an input.
    pub fn sources(&self, input: Input) -> impl Iterator<Item = NodeId> {
        match input {
            Input::Variable(value) => self.graph.forks.sources(value).nodes.into_iter(),
            Input::Constant(_) => arrayvec::ArrayVec::new().into_iter(),
        }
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
