//! The recipes for compiler caches and CMake, with the real tools.

use super::workshop::{Workshop, text};

const KERNEL: &str =
    "__global__ void k(float* x, double* y) { *x = x[1] * x[2] + x[3]; *y = y[1] * y[2] + y[3]; }";
const COMPILE: &str = "-gencode arch=compute_80,code=sm_80 -c k.cu";

/// With a link to unfuse in `link/nvcc`, and one to the cache in `cache/nvcc`.
fn shop_with(cache: &str) -> Workshop {
    let shop = Workshop::new();
    shop.write("k.cu", KERNEL);
    shop.run(&format!(
        r#"mkdir link cache; ln -s "$(command -v unfuse)" link/nvcc
           ln -s "$(command -v {cache})" cache/nvcc"#
    ));
    shop
}

/// The fused opcodes that cuobjdump sees.
fn fused(shop: &Workshop, file: &str) -> Vec<&'static str> {
    let listing = text(&shop.run(&format!("cuobjdump -sass {file}")).stdout);
    assert!(listing.contains("EXIT"), "{file} has no code");
    ["FFMA", "DFMA"].into_iter().filter(|opcode| listing.contains(opcode)).collect()
}

#[test]
#[ignore = "needs the CUDA toolkit and ccache"]
fn ccache_behind_serves_every_selection_from_one_plain_object() {
    let shop = shop_with("ccache");
    let hits = shop.run(&format!(
        "export CCACHE_DIR=$PWD/store CCACHE_HARDLINK=1
         unfuse nvcc --ops f32 -- ccache nvcc {COMPILE} -o a.o
         cp a.o b.o; PATH=$PWD/cache:$PATH unfuse nvcc --ops f64 -- {COMPILE} -o b.o
         cp a.o c.o; PATH=$PWD/cache:$PATH unfuse nvcc {COMPILE} -o c.o
         ccache nvcc {COMPILE} -o plain.o
         ccache --print-stats | awk '/cache_hit/ {{ sum += $2 }} END {{ print sum }}'"
    ));
    let left = ["a.o", "b.o", "c.o", "plain.o"].map(|file| fused(&shop, file));
    assert_eq!(left, [&["DFMA"][..], &["FFMA"], &[], &["FFMA", "DFMA"]]);
    assert_eq!(text(&hits.stdout), "3\n");
}

#[test]
#[ignore = "needs the CUDA toolkit and ccache"]
fn ccache_in_front_stores_nothing() {
    let shop = shop_with("ccache");
    let store = "export CCACHE_DIR=$PWD/store";
    shop.run(&format!(
        "{store}; UNFUSE_FLAGS='--ops f32' ccache link/nvcc {COMPILE} -o a.o
         UNFUSE_FLAGS='--ops f64' ccache link/nvcc {COMPILE} -o b.o"
    ));
    assert_eq!(["a.o", "b.o"].map(|file| fused(&shop, file)), [["DFMA"], ["FFMA"]]);
    for command in
        ["CCACHE_DEPEND=1 ccache link/nvcc -MD -MF k.d", "CCACHE_PREFIX=$PWD/link/nvcc ccache nvcc"]
    {
        shop.fails(&format!("{store}; {command} {COMPILE} -o k.o"), 3, "put it behind");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit and sccache"]
fn sccache_works_behind_and_is_refused_in_front() {
    let shop = shop_with("sccache");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    shop.write("script", "#!/bin/sh\nexec sccache nvcc \"$@\"\n");
    shop.run(&format!(
        "install script nvcc-cached; export SCCACHE_DIR=$PWD/store SCCACHE_SERVER_PORT={port}
         trap 'sccache --stop-server' EXIT
         unfuse nvcc --ops f32 -- sccache nvcc {COMPILE} -o a.o
         unfuse nvcc --ops f64 -- ./nvcc-cached {COMPILE}
         sccache nvcc {COMPILE} -o plain.o
         sccache --show-stats | grep '^Cache hits  *[1-9]'
         sccache link/nvcc {COMPILE} -o front.o 2>&1 | grep 'put it behind'
         sccache unfuse nvcc {COMPILE} -o front.o 2>&1 | grep 'put it behind'"
    ));
    let left = ["a.o", "k.o", "plain.o"].map(|file| fused(&shop, file));
    assert_eq!(left, [&["DFMA"][..], &["FFMA"], &["FFMA", "DFMA"]]);
    assert!(!shop.path("front.o").exists());
}

#[test]
#[ignore = "needs the CUDA toolkit, CMake, Make and Ninja"]
fn slow_cmake_splits_separately_compiled_code_for_sm_100_and_later() {
    let shop = Workshop::new();
    shop.write("f.cu", "__device__ double f(double* y) { return y[1] * y[2] + y[3]; }");
    shop.write(
        "main.cu",
        "__device__ double f(double*);
         __global__ void k(float* x, double* y) { *x = x[1] * x[2] + x[3]; *y = f(y); }
         int main(int count, char**) { if (count > 1) k<<<1, 1>>>(nullptr, nullptr); }",
    );
    shop.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)
         set(CMAKE_CUDA_ARCHITECTURES 100 120)
         set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
         project(app CUDA)
         add_library(f STATIC f.cu)
         add_executable(app main.cu)
         target_link_libraries(app f)",
    );
    for (folder, generator) in [("make", "Unix Makefiles"), ("ninja", "Ninja")] {
        shop.run(&format!(
            "cmake -B {folder} -G '{generator}' -DCMAKE_CUDA_COMPILER_LAUNCHER='unfuse;nvcc;--'
             cmake --build {folder}; {folder}/app"
        ));
        let app = format!("{folder}/app");
        assert_eq!(fused(&shop, &app), [""; 0]);
        assert!(unfuse::list(&shop.read(&app), &Default::default()).unwrap().is_empty());
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_line_that_nvcc_does_not_record_gets_advice_that_works() {
    let shop = Workshop::new();
    shop.write("k.cu", KERNEL);
    let command = format!("unfuse nvcc --line k.cu:1 -- {COMPILE}");
    shop.fails(&command, 0, "give nvcc -lineinfo");
    assert_eq!(text(&shop.run(&format!("{command} -lineinfo")).stderr), "");
    assert_eq!(fused(&shop, "k.o"), [""; 0]);
}
