// Lets nvcc and a host compiler build the same program. On the host, a launch is a loop over its threads.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

enum { BLOCK = 128 };

#ifdef __CUDACC__
#define LAUNCH(kernel, threads, ...) kernel<<<(threads) / BLOCK, BLOCK>>>(__VA_ARGS__)
#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)
#else
#define __global__ static inline
#define LAUNCH(kernel, threads, ...) for (thread = 0; thread < (threads); thread++) kernel(__VA_ARGS__)
#define THREAD (int)thread
// A type that no kernel writes, so that the compiler can keep it in a register.
static long thread;
template <class T> void atomicAdd(T *sum, T term) { *sum += term; }
template <class T> void cudaMalloc(T **place, size_t size) { *place = (T *)operator new(size); }
#define cudaMemcpy(to, from, size, kind) memcpy(to, from, size)
#endif

template <class T> T *upload(const std::vector<T> &values) {
    T *place;
    cudaMalloc(&place, sizeof(T) * values.size());
    cudaMemcpy(place, values.data(), sizeof(T) * values.size(), cudaMemcpyHostToDevice);
    return place;
}

template <class T> T download(const T *place) {
    T value;
    cudaMemcpy(&value, place, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}
