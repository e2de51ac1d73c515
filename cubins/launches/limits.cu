// Kernels that restrict their launch.
#define KERNEL extern "C" __global__ void

KERNEL tiled(float* x) {
    __shared__ float fixed[256];
    extern __shared__ float more[];
    fixed[threadIdx.x] = x[threadIdx.x];
    more[threadIdx.x] = x[32 + threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = fixed[threadIdx.x ^ 1] * more[threadIdx.x ^ 2] + 1;
}
KERNEL __launch_bounds__(96) bounded(float* x) { x[0] = x[0] * x[1] + 1; }
KERNEL __cluster_dims__(2, 3, 1) clustered(float* x) { x[0] = x[0] * x[1] + 1; }
KERNEL __cluster_dims__(16) large_cluster(float* x) { x[0] = x[0] * x[1] + 1; }
KERNEL __cluster_dims__() open_cluster(float* x) { x[0] = x[0] * x[1] + 1; }
