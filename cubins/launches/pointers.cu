// Kernels that reach their memory through pointers in a struct, in memory and in variables.

struct Views {
    const float *x, *middle, *end;
    float **rows;
};

__constant__ const float *bias;
__device__ float *cursors[2];

extern "C" __global__ void gather(Views views) {
    int i = threadIdx.x;
    if (i >= views.end - views.middle) return;
    views.rows[i % 2][i / 2] = views.x[i] * views.middle[i] + bias[i];
    if (i == 0) cursors[1] = views.rows[1] + 3;
}

extern "C" __global__ void wave(float **rows) {
    rows[0][threadIdx.x] = __sinf(rows[0][threadIdx.x]);
}
