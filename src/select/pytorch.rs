//! PyTorch's own kernels, which have no lines, and names of hundreds of characters.

const NAMESPACES: [&str; 3] = ["at::native::", "at::cuda::", "at_cuda_detail::"];
/// Of those in no namespace, which softmax and the kernels that it compiles at run time are.
const MARKS: [&str; 4] =
    ["softmax_warp_", "_vectorized2_kernel", "_vectorized4_kernel", "_vectorized8_kernel"];
/// Loops that are given the operation as a template's argument.
const LOOPS: [&str; 3] = ["elementwise_kernel", "reduce_kernel", "multi_tensor_apply_kernel"];
/// What stands between such a loop and the operation, or beside it.
const PLUMBING: &str = "gpu_kernel_impl BinaryFunctor AUnaryFunctor BUnaryFunctor ReduceOp \
    func_wrapper_t TensorList Load Store distribution_nullary_kernel";
const NUMBERS: [&str; 6] =
    ["complex<float>", "complex<double>", "float", "double", "Half", "BFloat16"];

/// These two take the demangled name.
pub fn is_pytorchs(kernel: &str) -> bool {
    let own = kernel.strip_prefix("void ").unwrap_or(kernel);
    NAMESPACES.iter().any(|namespace| own.starts_with(namespace))
        || MARKS.iter().any(|mark| own.contains(mark))
}

/// Such as `PyTorch's addcmul_cuda_kernel (float, in vectorized_elementwise_kernel)`, if that
/// demangled name is of one of its kernels.
pub fn pytorch_title(kernel: &str) -> Option<String> {
    let plain = is_pytorchs(kernel).then(|| kernel.replace("(anonymous namespace)::", ""))?;
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
    let mut paths = plain.split(|letter| !is_in_path(letter)).filter(|&path| path != "void");
    let outer = last_name(paths.next()?);
    let is_operation = |name: &&str| !PLUMBING.split_whitespace().any(|own| name.starts_with(own));
    let mut inner = paths.filter(|path| path.starts_with(NAMESPACES[0])).map(last_name);
    let operation =
        inner.find(is_operation).filter(|_| LOOPS.iter().any(|own| outer.contains(own)));
    let places = NUMBERS.iter().filter_map(|&number| Some((plain.find(number)?, number)));
    let number = places.min().map(|(_, number)| number.to_owned());
    let details =
        Vec::from_iter(number.into_iter().chain(operation.map(|_| format!("in {outer}"))));
    let name = operation.unwrap_or(outer);
    Some(match details.is_empty() {
        true => format!("PyTorch's {name}"),
        false => format!("PyTorch's {name} ({})", details.join(", ")),
    })
}

fn last_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_named_by_its_operation_and_its_type() {
        for (kernel, title) in [
            (
                "void at::native::elementwise_kernel<128, 4, at::native::gpu_kernel_impl_nocast<\
                 at::native::cos_kernel_cuda(at::TensorIteratorBase&)::{lambda(c10::Half)#1}>>(int)",
                Some("PyTorch's cos_kernel_cuda (Half, in elementwise_kernel)"),
            ),
            (
                "void at::native::reduce_kernel<128, 4, at::native::ReduceOp<double, \
                 at::native::WelfordOps<double, float>>>()",
                Some("PyTorch's WelfordOps (double, in reduce_kernel)"),
            ),
            (
                "void at::native::(anonymous namespace)::norm_kernel<c10::complex<float>>(int)",
                Some("PyTorch's norm_kernel (complex<float>)"),
            ),
            ("erfcx_vectorized4_kernel", Some("PyTorch's erfcx_vectorized4_kernel")),
            ("void mine<at::native::Functor<float>>(float*)", None),
        ] {
            assert_eq!(pytorch_title(kernel).as_deref(), title);
        }
    }
}
