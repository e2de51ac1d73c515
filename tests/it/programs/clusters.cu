// A launch that gives the size of its clusters. Each block prints what the next in its cluster holds.
#include <cooperative_groups.h>
#include <cstdio>

__global__ void rotate(int *out) {
    __shared__ int own;
    auto cluster = cooperative_groups::this_cluster();
    own = 10 * blockIdx.x;
    cluster.sync();
    out[blockIdx.x] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}

int main() {
    cudaDeviceProp gpu;
    cudaGetDeviceProperties(&gpu, 0);
    printf("%d.%d %d %d %zu:", gpu.major, gpu.minor, gpu.maxThreadsPerMultiProcessor, gpu.maxBlocksPerMultiProcessor,
           gpu.sharedMemPerMultiprocessor >> 10);
    int *out;
    cudaMallocManaged(&out, 6 * sizeof(int));
    cudaLaunchAttribute size = {cudaLaunchAttributeClusterDimension};
    size.val.clusterDim = {3, 1, 1};
    for (unsigned attributes : {1, 0}) {
        cudaLaunchConfig_t config = {6, 1, 0, 0, &size, attributes};
        // With no size in the kernel or in the launch, there is no count.
        int most = 0, count = 0;
        if (cudaOccupancyMaxPotentialClusterSize(&most, rotate, &config) || most != 8) return 2;
        if (!cudaOccupancyMaxActiveClusters(&count, rotate, &config) != attributes) return 3;
        if (count != attributes * gpu.multiProcessorCount * gpu.maxBlocksPerMultiProcessor / 3) return 4;
        if (cudaLaunchKernelEx(&config, rotate, out) || cudaDeviceSynchronize()) return 1;
        for (int n = 0; n < 6; n++) printf(" %d", out[n]);
    }
}
