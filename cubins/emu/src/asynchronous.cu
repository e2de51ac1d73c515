// cp.async, whole and with zeros at the end, and a struct that is read in place.
#include <cuda_pipeline.h>

struct Table {
    int at[4];
};

__device__ __noinline__ int look_up(const Table *table, int n) { return table->at[n & 3]; }

extern "C" __global__ void staged(const int4 *in, int4 *out, const __grid_constant__ Table table) {
    __shared__ int4 tile[64];
    int t = threadIdx.x;
    if (t & 1) __pipeline_memcpy_async(tile + t, in + t, 16);
    else __pipeline_memcpy_async(tile + t, in + t, 16, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    int4 mirrored = tile[63 - t];
    mirrored.x += look_up(&table, t);
    out[t] = mirrored;
}
