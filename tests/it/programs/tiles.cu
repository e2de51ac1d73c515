// A tensor map from the driver, passed as a parameter. Two blocks get one box of doubles by a multicast.
#include <cstdio>
#include <cuda.h>
#include <cuda/barrier>
#include <cuda/ptx>
#pragma nv_diag_suppress static_var_with_dynamic_init
namespace ptx = cuda::ptx;

__global__ void __cluster_dims__(2) fetch(const __grid_constant__ CUtensorMap map, double *out) {
    __shared__ alignas(128) double tile[2][4];
    __shared__ uint64_t barrier;
    ptx::mbarrier_init(&barrier, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, sizeof tile);
    ptx::barrier_cluster_arrive(), ptx::barrier_cluster_wait();
    int corner[] = {4, 1};
    if (blockIdx.x == 1) ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, corner, &barrier, uint16_t(3));
    while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {}
    for (int n = 0; n < 4; n++) out[4 * blockIdx.x + n] = tile[blockIdx.x][n];
}

int main() {
    double *matrix, *out;
    cudaMallocManaged(&matrix, 2 * 18 * sizeof(double));
    cudaMallocManaged(&out, 8 * sizeof(double));
    for (int n = 0; n < 2 * 18; n++) matrix[n] = n;
    CUtensorMap map;
    for (cuuint32_t width : {3, 4}) {
        cuuint64_t sizes[] = {6, 3}, strides[] = {6 * sizeof(double)};
        cuuint32_t box[] = {width, 2}, steps[] = {1, 1};
        printf("%d ", cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 2, matrix, sizes, strides, box, steps, {}, {}, {}, {}));
    }
    cuTensorMapReplaceAddress(&map, matrix + 18);
    fetch<<<2, 1>>>(map, out);
    if (cudaDeviceSynchronize()) return 1;
    for (int n = 0; n < 8; n++) printf(" %g", out[n]);
}
