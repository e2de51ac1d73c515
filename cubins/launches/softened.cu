__constant__ float softening[2];
__device__ float last[32];

extern "C" __global__ void softened(const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x] * softening[0] + last[threadIdx.x];
    last[threadIdx.x] = in[threadIdx.x];
}
