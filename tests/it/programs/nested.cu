// A kernel that allocates, launches, copies and clears through NVIDIA's device runtime. It prints the rounding error
// of a product, which is zero once its child is split.
#include <cstdio>

__global__ void residual(float *out, float a, float product) { out[threadIdx.x] = a * a - product; }

__global__ void release(float *scratch, int *errors) {
    errors[2] = cudaFree(scratch);
}

__global__ void parent(float *out, int *errors, float a, float product) {
    float *scratch;
    cudaEvent_t done;
    cudaStream_t stream;
    // More than the heap has unless the host says otherwise.
    errors[0] = cudaMalloc(&scratch, 12 << 20);
    residual<<<0, 1>>>(scratch, a, product);
    errors[1] = cudaGetLastError();
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
    residual<<<1, 4, 0, stream>>>(scratch, a, product);
    cudaEventRecord(done, stream);
    cudaStreamWaitEvent(0, done, 0);
    cudaMemsetAsync(scratch + 1, 0, sizeof(float), 0);
    cudaMemcpyAsync(out, scratch, 3 * sizeof(float), cudaMemcpyDeviceToDevice, 0);
    release<<<1, 1, 0, cudaStreamTailLaunch>>>(scratch, errors);
    errors[3] = cudaGetLastError();
}

int main() {
    float *out, a = 1 + 0x1p-12f;
    int *errors;
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20);
    cudaMallocManaged(&out, 3 * sizeof(float));
    cudaMallocManaged(&errors, 4 * sizeof(int));
    parent<<<1, 1>>>(out, errors, a, a * a);
    if (cudaDeviceSynchronize()) return 1;
    printf("%a %a %a, errors %d %d %d %d\n", out[0], out[1], out[2], errors[0], errors[1], errors[2], errors[3]);
}
