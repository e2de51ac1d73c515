// Kernels that launch kernels. Each notes its name in the log, whose first word counts the entries.
extern "C" __global__ void note(int *log, char offset, long long name) {
    if (blockIdx.x + threadIdx.x == 0) log[++log[0]] = (name + offset) * 100 + gridDim.x * 10 + blockDim.x;
}

// CUDA promises the order: launches into one stream follow each other, a kernel is not complete before its
// children, and a tail launch waits for all the others.
extern "C" __global__ void tree(int *log, int name, int depth) {
    log[++log[0]] = name;
    if (depth == 0) return;
    note<<<2, 3, 0, cudaStreamTailLaunch>>>(log, 5, name * 10);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int n = 1; n <= 2; n++) tree<<<1, 1, 0, stream>>>(log, name * 10 + n, depth - 1);
    cudaStreamDestroy(stream);
}

// Only thread 1 asks for too large a block.
extern "C" __global__ void refused(int *errors, int *log) {
    if (threadIdx.x == 1) note<<<1, 2000>>>(log, 0, 0);
    errors += 3 * threadIdx.x;
    errors[0] = cudaPeekAtLastError(), errors[1] = cudaGetLastError(), errors[2] = cudaGetLastError();
}

extern "C" __global__ void endless() { endless<<<1, 1, 0, cudaStreamTailLaunch>>>(); }

extern "C" __global__ void multiply_add(float *x, float a) { x[0] = x[0] * a + x[1]; }

extern "C" __global__ void delegate(float *x, float a) {
    x[2] = x[2] * a + x[3];
    multiply_add<<<1, 1>>>(x, a);
}
