//! Tells the toolkit's and the system's headers from the user's own files, by path alone: the
//! machine that compiled the code may be another.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

/// Folders that hold nothing of the user's. An `include` alone says nothing, nor does a `cuda`.
const FOLDERS: &str = "
    */usr/include/* */usr/local/include/* */include/c++/* */lib/gcc/* */lib64/gcc/* */lib/clang/*
    */usr/lib/cuda/* */usr/local/cuda*/include/* /opt/cuda/* */hpc_sdk/* /nix/store/*/include/*
    */targets/*-linux*/include/* */cuda-??.?/include/* */cuda-??.?.?*/include/* */cuda/??.?/include/*
    */cuda/??.?.?/include/* */nvidia?gpu?computing?toolkit/* */microsoft?visual?studio/*
    */windows?kits/* */site-packages/*/include/* */dist-packages/*/include/*
    *-packages/triton/language/* *-packages/numba_cuda/* *-packages/numba/* *-packages/torch/_inductor/*
    */include/thrust/* */thrust/thrust/* */thrust/detail/* */thrust/system/* */include/cub/*
    */cub/cub/* */cub/agent/* */cub/block/* */cub/warp/* */cub/thread/* */include/cccl/*
    */libcudacxx/* */cuda/std/* */include/cuda/__* */include/crt/* */cooperative_groups/details/*";

/// The toolkit's own files, which NVRTC names without a folder.
const FILES: &str = "
    cuda_fp16.h* cuda_bf16.h* cuda_fp?.h* cucomplex.h cooperative_groups.h curand_kernel.h
    curand_normal*.h curand_uniform.h curand_lognormal.h curand_poisson.h curand_discrete*.h
    sm_??_intrinsics.h* sm_??_atomic_functions.h* device_atomic_functions.h* __clang_cuda_*.h
    __nv_nvrtc_builtin_header.h";

/// Remembers its answers, as a kernel has many instructions and few files.
#[derive(Default)]
pub struct Headers(FxHashMap<String, bool>);

impl Headers {
    pub fn contains(&mut self, path: &str) -> bool {
        let known = self.0.get(path).copied();
        known.unwrap_or_else(|| *self.0.entry(path.to_owned()).or_insert(is_header(path)))
    }
}

fn is_header(path: &str) -> bool {
    static PATTERNS: LazyLock<[Vec<WildMatch>; 2]> = LazyLock::new(|| {
        [FOLDERS, FILES].map(|globs| globs.split_whitespace().map(WildMatch::new).collect())
    });
    let [folders, files] = &*PATTERNS;
    let lowercase = path.to_lowercase();
    let mut parts = Vec::new();
    for part in lowercase.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    let Some(name) = parts.last() else { return false };
    let whole = format!("/{}", parts.join("/"));
    files.iter().any(|glob| glob.matches(name))
        || folders.iter().any(|glob| glob.matches(&whole))
        || is_in_conda_prefix(&parts)
}

fn is_in_conda_prefix(parts: &[&str]) -> bool {
    let is_root = |name: &str| {
        let name = name.trim_start_matches('.').trim_end_matches(['2', '3']);
        ["conda", "anaconda", "miniconda", "miniforge", "mambaforge", "micromamba", "pixi"]
            .contains(&name)
    };
    let Some(include) = parts.iter().position(|&part| part == "include") else { return false };
    match parts[..include].strip_suffix(&["library"]).unwrap_or(&parts[..include]) {
        [.., root, "envs", _] | [.., root] => is_root(root),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_toolkit_and_the_system_are_known_wherever_they_are_installed() {
        for path in [
            "/usr/local/cuda/bin/../targets/x86_64-linux/include/cuda_fp16.hpp",
            "/usr/local/cuda-12.4/include/vector_functions.hpp",
            "/anywhere/bin/../targets/sbsa-linux/include/cccl/thrust/functional.h",
            "/usr/include/c++/13/complex",
            "/usr/lib/gcc/x86_64-linux-gnu/13/../../../../include/c++/13/cmath",
            "/home/me/miniforge3/envs/ml/include/eigen3/Eigen/src/Core/Dot.h",
            "/opt/conda/include/vector_functions.hpp",
            "/p/.venv/lib/python3.12/site-packages/nvidia/cu13/include/vector_functions.hpp",
            "/p/.venv/lib/python3.12/site-packages/torch/include/c10/util/complex.h",
            "/p/build/_deps/cccl-src/cub/cub/thread/thread_operators.cuh",
            "/p/third_party/cccl/libcudacxx/include/cuda/std/__complex/complex.h",
            "/sw/spack/cuda-12.4.0-abcdef/include/vector_functions.hpp",
            r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v12.9\include\mma.h",
            r"C:\\Users\\me\\miniconda3\\envs\\ml\\Library\\include\\mma.h",
            "cuda_bf16.hpp",
            "/p/.venv/lib/python3.12/site-packages/triton/language/standard.py",
        ] {
            assert!(is_header(path), "{path}");
        }
    }

    #[test]
    fn the_users_own_include_folder_is_the_users() {
        for path in [
            "solver.cu",
            "include/solver.cuh",
            "/home/me/solver/include/solver/dot.cuh",
            "/home/me/solver/cuda/include/dot.cuh",
            "/home/me/solver/include/cuda/dot.cuh",
            "/home/me/solver/build/bin/../../include/math_functions.hpp",
            "/home/me/rl/envs/pendulum/include/step.cuh",
            "/home/me/thrust/nozzle.cu",
            "/usr/local/cuda/samples/nbody/bodysystem.cu",
            "/usr/src/app/include/dot.cuh",
            r"C:\work\solver\include\dot.cuh",
            "",
        ] {
            assert!(!is_header(path), "{path}");
        }
    }
}
