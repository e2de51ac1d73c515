// Runs a kernel of speed.cu on the host, a thread at a time:   native KERNEL GRID_X GRID_Y BLOCK_X BLOCK_Y
// Each argument is in a file of the working folder, named by its position, and is left there as the
// kernel left it. It prints the shortest of five times, in seconds.
#include <chrono>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#define __global__ __attribute__((always_inline)) inline
// A type that no kernel writes, so that the compiler can keep these in registers.
static struct { long x, y; } gridDim, blockDim, blockIdx, threadIdx;
static void atomicAdd(float *sum, float term) { *sum += term; }

#include "../../cubins/emu/src/speed.cu"

using Bytes = std::vector<char>;

template <class T> T argument(Bytes &bytes) {
    if constexpr (std::is_pointer_v<T>) return (T)bytes.data();
    else return *(T *)bytes.data();
}

template <auto kernel, class... T> __attribute__((noinline)) void launch(T... arguments) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
            for (threadIdx.y = 0; threadIdx.y < blockDim.y; threadIdx.y++)
                for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) kernel(arguments...);
}

template <auto kernel, class... T> void measure(void (*)(T...)) {
    std::vector<Bytes> inputs, buffers;
    for (size_t n = 0; n < sizeof...(T); n++) {
        inputs.emplace_back(std::filesystem::file_size(std::to_string(n)));
        std::ifstream(std::to_string(n)).read(inputs[n].data(), inputs[n].size());
    }
    std::chrono::duration<double> best{INFINITY};
    for (int run = 0; run < 5; run++) {
        buffers = inputs;
        auto start = std::chrono::steady_clock::now();
        [&]<size_t... n>(std::index_sequence<n...>) {
            launch<kernel, T...>(argument<T>(buffers[n])...);
        }(std::index_sequence_for<T...>{});
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    for (size_t n = 0; n < buffers.size(); n++) std::ofstream(std::to_string(n)).write(buffers[n].data(), buffers[n].size());
    std::cout << best.count();
}

int main(int, char **words) {
    gridDim = {atol(words[2]), atol(words[3])}, blockDim = {atol(words[4]), atol(words[5])};
#define OFFER(kernel) if (!strcmp(words[1], #kernel)) measure<kernel>(kernel);
    OFFER(stencil) OFFER(forces) OFFER(escape) OFFER(scatter)
}
