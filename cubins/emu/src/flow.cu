// Control flow, calls and the memory spaces.
#include "probe.h"

KERNEL(loops) {
    BEGIN(u32, bits);
    u32 steps = 0;
    for (u32 n = (a & 0xfff) + 1; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
    r.put(steps);
    for (u32 i = 0; i < (b & 15); i++) {
        for (u32 j = i; j < (c & 31); j++) {
            if ((a >> j & 7) == 0) continue;
            if ((b >> j & 15) == 3) break;
            if ((steps & 255) == 77) goto done;
            steps = steps * 33 + j;
        }
        if (steps % 61 == 0) return;
    }
    r.put(steps + 1);
done:
    switch (a % 11) {
    case 0: r.put(b); break;
    case 1: r.put(b / (c | 1));
    case 2: r.put(in->bits[1][b % THREADS]); break;
    case 3: r.put(c), r.put(a); break;
    case 4: r.put(in->f32[0][t]); break;
    case 5: r.put(in->f64[0][t]);
    case 6: r.put(b * c); break;
    case 7: return;
    case 9: r.put(steps ^ b);
    }
    r.put(steps);
}

struct Shape {
    u32 size;
    __device__ virtual u32 area() const { return size; }
};
struct Square : Shape {
    __device__ u32 area() const override { return size * size; }
};

__device__ __noinline__ u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + 3 * fibonacci(n - 2); }
__device__ __noinline__ u32 twice(u32 x) { return 2 * x; }
__device__ __noinline__ u32 digits(u32 x) { return x ? x % 10 + digits(x / 10) : 0; }
__device__ u32 (*functions[2])(u32) = {twice, digits};

KERNEL(calls) {
    BEGIN(u32, bits);
    r.put(fibonacci(a % 9)), r.put(functions[b & 1](c));
    Shape shape;
    Square square;
    shape.size = a, square.size = b;
    const Shape *volatile chosen = c & 1 ? &shape : &square;
    r.put(chosen->area());
}

__constant__ short weights[8] = {3, -1, 4, -1, 5, -9, 2, 6};
__constant__ double scales[3] = {0.5, 1.25, -3};
__device__ u32 primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ u32 *some_primes = primes + 3;
__device__ u32 zeroed[THREADS];

__device__ __noinline__ u32 exchange(u32 *anywhere, u32 value) {
    u32 old = *anywhere;
    *anywhere = value;
    return old + atomicAdd(&zeroed[blockIdx.x * BLOCK + threadIdx.x], 0);
}

struct alignas(16) Four {
    u32 at[4];
};

KERNEL(spaces) {
    BEGIN(u32, bits);
    __shared__ Four tile[BLOCK];
    DYNAMIC_SHARED(signed char, bytes);
    r.put(weights[a & 7]), r.put(scales[b % 3]), r.put(weights[blockIdx.x]), r.put(primes[a & 7]), r.put(some_primes[b & 3]);
    r.put(((const signed char *)in)[a & 1023]), r.put(((const unsigned short *)in)[b & 511]), r.put("constant text"[c % 13]);
    tile[t] = ((const Four *)in)[id], bytes[t] = a, bytes[DYNAMIC_BYTES - 1 - t] = b;
    __syncthreads();
    Four other = tile[BLOCK - 1 - t];
    r.put(other.at[0] + other.at[1] * other.at[2] - other.at[3]), r.put(bytes[c % BLOCK] * bytes[DYNAMIC_BYTES - 1 - a % BLOCK]);
    __syncthreads();
    u32 sorted[12];
    for (int i = 0; i < 12; i++) {
        u32 key = in->bits[i % 3][(id + i) % THREADS];
        int j = i;
        for (; j > 0 && sorted[j - 1] > key; j--) sorted[j] = sorted[j - 1];
        sorted[j] = key;
    }
    u32 *places[3] = {&sorted[b % 12], &tile[t].at[1], &zeroed[id]};
    r.put(exchange(places[a % 3], c)), r.put(sorted[c % 12]), r.put(tile[t].at[1]), r.put(zeroed[id]);
}
