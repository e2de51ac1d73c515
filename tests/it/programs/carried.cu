// Rounded values that travel between launches. Where their shadows come along, taking the rounded
// values off again loses every bit. What the host has written since must have no shadow left.
#include <cstdio>

__constant__ float constant[32];

__global__ void multiply(float* to) { to[threadIdx.x] = (threadIdx.x + 1) * 0.1f + 0.7f; }
__global__ void copied(float* x, const float* rounded) { x[threadIdx.x] -= rounded[threadIdx.x]; }
__global__ void rewritten(float* x, const float* rounded) { x[threadIdx.x] += rounded[threadIdx.x]; }
__global__ void banked(float* x, const float* rounded) { x[threadIdx.x] = constant[threadIdx.x] - rounded[threadIdx.x]; }
__global__ void managed(float* x, const float* rounded) { x[threadIdx.x] -= rounded[threadIdx.x]; }
__global__ void changed(float* x, const float* rounded) { x[threadIdx.x] += rounded[threadIdx.x] * 1e-9f; }
__global__ void cleared(float* x, const float* rounded) { x[threadIdx.x] *= rounded[threadIdx.x]; }

int main()
{
    float host[32], *a, *b, *rounded, *shared;
    cudaMalloc(&a, sizeof host), cudaMalloc(&b, sizeof host), cudaMalloc(&rounded, sizeof host);
    cudaMallocManaged(&shared, sizeof host);
    multiply<<<1, 32>>>(a);
    cudaMemcpy(host, a, sizeof host, cudaMemcpyDeviceToHost);
    cudaMemcpy(rounded, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemcpy(b, a, sizeof host, cudaMemcpyDeviceToDevice);
    copied<<<1, 32>>>(b, rounded);
    cudaMemset(b, 0, sizeof host);
    cleared<<<1, 32>>>(b, rounded);
    cudaMemcpyToSymbol(constant, a, sizeof host, 0, cudaMemcpyDeviceToDevice);
    banked<<<1, 32>>>(b, rounded);
    cudaMemcpy(b, host, sizeof host, cudaMemcpyHostToDevice);
    rewritten<<<1, 32>>>(b, rounded);
    multiply<<<1, 32>>>(shared);
    managed<<<1, 32>>>(shared, rounded);
    cudaDeviceSynchronize();
    for (int i = 0; i < 32; i++)
        shared[i] = 100;
    changed<<<1, 32>>>(shared, rounded);
    cudaDeviceSynchronize();
    printf("%g\n", shared[0]);
}
