// Uses the runtime as programs do, and holds each result against its documentation. It prints the
// checks that fail, and then what its kernels and callbacks print.
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

#define IS(condition) ((condition) ? 0 : printf("line %d: %s\n", __LINE__, #condition))
#define GIVES(status, ...) IS((__VA_ARGS__) == status)
#define OK(...) GIVES(cudaSuccess, __VA_ARGS__)
#if CUDART_VERSION >= 13000
#define EDGE_DATA nullptr,
#else
#define EDGE_DATA
#endif

__constant__ float factor;
__device__ int counter = 5;
__managed__ int shared_count = 40;

__global__ void scale(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = x[i] * factor + 1;
}
__global__ void count() { counter++, shared_count++; }
__global__ void greet(int n) { printf("kernel %d %5.2f %s\n", n, 0.125 * n, "text"); }
__global__ void poke(float *x) { *x = 1; }

static void say(void *text) { puts((const char *)text); }
static void finish(cudaStream_t, cudaError_t status, void *text) { IS(status == cudaSuccess), say(text); }

static float first(const float *device) {
    float value = -1;
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault));
    return value;
}

static void queries() {
    int devices, warp, blocks, grid, block;
    size_t left, total, limit;
    cudaDeviceProp gpu;
    cudaFuncAttributes kernel;
    OK(cudaGetDeviceCount(&devices)), IS(devices == 1);
    GIVES(cudaErrorInvalidDevice, cudaSetDevice(1));
    GIVES(cudaErrorInvalidDevice, cudaPeekAtLastError()), GIVES(cudaErrorInvalidDevice, cudaGetLastError());
    OK(cudaGetLastError());
    IS(!strcmp(cudaGetErrorName(cudaErrorInvalidValue), "cudaErrorInvalidValue"));
    OK(cudaGetDeviceProperties(&gpu, 0)), OK(cudaDeviceGetAttribute(&warp, cudaDevAttrWarpSize, 0));
    IS(gpu.major == 8 && gpu.minor == 0 && warp == 32 && gpu.maxThreadsPerMultiProcessor == 2048);
    IS(gpu.managedMemory && gpu.cooperativeLaunch && gpu.sharedMemPerBlockOptin == 163 << 10);
    OK(cudaMemGetInfo(&left, &total)), IS(left <= total && total == gpu.totalGlobalMem);
    OK(cudaFuncGetAttributes(&kernel, scale)), IS(kernel.binaryVersion == 80 && kernel.maxThreadsPerBlock == 1024);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, 256, 0)), IS(blocks == 8);
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, scale)), IS(block == 1024 && grid == 2 * gpu.multiProcessorCount);
    OK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 21));
    OK(cudaDeviceGetLimit(&limit, cudaLimitPrintfFifoSize)), IS(limit == 1 << 21);
    scale<<<1, 2048>>>(nullptr, 0);
    GIVES(cudaErrorInvalidConfiguration, cudaGetLastError());
    scale<<<1, 32, 64 << 10>>>(nullptr, 0);
    GIVES(cudaErrorInvalidValue, cudaGetLastError());
    OK(cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
    scale<<<1, 32, 64 << 10>>>(nullptr, 0);
    OK(cudaGetLastError());
}

static void memory() {
    float two = 2, *pinned, *mapped, *managed, *pitched, *huge, rows[3][5] = {};
    int value;
    size_t pitch;
    OK(cudaMemcpyToSymbol(factor, &two, sizeof two));
    GIVES(cudaErrorInvalidValue, cudaMemcpyToSymbol(factor, &two, 8));
    shared_count++, count<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, counter, sizeof value)), IS(value == 6 && shared_count == 42);

    OK(cudaMallocManaged(&managed, 8)), OK(cudaHostAlloc(&pinned, 8, cudaHostAllocMapped));
    OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
    *managed = 3, *pinned = 4;
    scale<<<1, 1>>>(managed, 1), scale<<<1, 1>>>(mapped, 1);
    OK(cudaDeviceSynchronize()), IS(*managed == 7 && *pinned == 9);
    cudaPointerAttributes kind;
    OK(cudaPointerGetAttributes(&kind, managed)), IS(kind.type == cudaMemoryTypeManaged);
    OK(cudaPointerGetAttributes(&kind, pinned + 1)), IS(kind.type == cudaMemoryTypeHost);
    OK(cudaPointerGetAttributes(&kind, rows)), IS(kind.type == cudaMemoryTypeUnregistered);

    OK(cudaMallocPitch(&pitched, &pitch, sizeof *rows, 3)), IS(pitch >= sizeof *rows);
    OK(cudaMemset2D(pitched, pitch, 0, sizeof *rows, 3));
    scale<<<1, 2>>>((float *)((char *)pitched + pitch), 2);
    OK(cudaMemcpy2D(rows, sizeof *rows, pitched, pitch, sizeof *rows, 3, cudaMemcpyDeviceToHost));
    IS(rows[0][0] == 0 && rows[1][1] == 1 && rows[1][2] == 0 && rows[2][0] == 0);
    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(8, 1, 3), copy.kind = cudaMemcpyHostToDevice;
    copy.srcPtr = make_cudaPitchedPtr(rows, sizeof *rows, 5, 1);
    OK(cudaMalloc3D(&copy.dstPtr, copy.extent)), OK(cudaMemcpy3D(&copy));
    IS(first((float *)((char *)copy.dstPtr.ptr + copy.dstPtr.pitch)) == 1);
    cudaMemcpy3DPeerParms peer = {};
    peer.srcPtr = copy.dstPtr, peer.srcPos.z = 1, peer.extent = make_cudaExtent(4, 1, 1);
    peer.dstPtr = make_cudaPitchedPtr(pitched, pitch, 5, 3);
    OK(cudaMemcpy3DPeer(&peer)), IS(first(pitched) == 1);
    OK(cudaMemset3D(peer.dstPtr, 0, peer.extent)), IS(first(pitched) == 0);

    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&huge, 1ull << 50));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(rows, managed, sizeof rows, cudaMemcpyDeviceToHost));
    OK(cudaFree(pitched)), GIVES(cudaErrorInvalidValue, cudaFree(pitched));
    OK(cudaFree(managed)), OK(cudaFreeHost(pinned)), OK(cudaFree(nullptr));
    cudaGetLastError();
}

static void pool() {
    cudaMemPool_t pool;
    void *block;
    unsigned long long bytes = 1 << 20;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0)), OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes));
    auto attribute = [&](cudaMemPoolAttr which) { return OK(cudaMemPoolGetAttribute(pool, which, &bytes)), bytes; };
    IS(attribute(cudaMemPoolAttrUsedMemCurrent) == 0 && attribute(cudaMemPoolAttrReleaseThreshold) == 1 << 20);
    OK(cudaMallocAsync(&block, 1 << 16, 0)), IS(attribute(cudaMemPoolAttrUsedMemCurrent) == 1 << 16);
    OK(cudaFreeAsync(block, 0)), OK(cudaStreamSynchronize(0));
    IS(attribute(cudaMemPoolAttrUsedMemCurrent) == 0 && attribute(cudaMemPoolAttrUsedMemHigh) == 1 << 16);
}

static void streams_and_graphs() {
    cudaStream_t one, other;
    cudaEvent_t start, end;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    float *x, time, result = 0;
    int n = 1;
    OK(cudaStreamCreate(&one)), OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start)), OK(cudaEventCreate(&end));
    OK(cudaMallocAsync(&x, 4, one)), OK(cudaMemsetAsync(x, 0, 4, one)), OK(cudaEventRecord(start, one));
    greet<<<1, 1, 0, one>>>(3);
    OK(cudaLaunchHostFunc(one, say, (void *)"host function"));
    OK(cudaStreamAddCallback(one, finish, (void *)"callback", 0));
    OK(cudaEventRecord(end, one)), OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&time, start, end)), IS(time > 0);

    OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(start, one)), OK(cudaStreamWaitEvent(other, start));
    scale<<<1, 1, 0, other>>>(x, 1);
    OK(cudaEventRecord(end, other)), OK(cudaStreamWaitEvent(one, end));
    OK(cudaStreamEndCapture(one, &graph)), IS(first(x) == 0);
    OK(cudaGraphInstantiate(&instance, graph));
    OK(cudaGraphLaunch(instance, one)), OK(cudaGraphLaunch(instance, one)), OK(cudaStreamSynchronize(one));
    IS(first(x) == 3);

    void *arguments[] = {&x, &n};
    cudaKernelNodeParams launch = {(void *)scale, 1, 1, 0, arguments, nullptr};
    cudaGraphNode_t kernel, copy;
    OK(cudaGraphCreate(&graph, 0)), OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
    OK(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, &result, x, 4, cudaMemcpyDeviceToHost));
    OK(cudaGraphInstantiate(&instance, graph)), OK(cudaGraphLaunch(instance, one)), OK(cudaStreamSynchronize(one));
    IS(result == 7);
    cudaKernelNodeParams told;
    OK(cudaGraphKernelNodeGetParams(kernel, &told)), IS(told.func == launch.func && told.blockDim.x == 1 && !told.extra);
    IS(*(void **)told.kernelParams[0] == x && *(int *)told.kernelParams[1] == n);
    GIVES(cudaErrorInvalidValue, cudaGraphKernelNodeGetParams(copy, &told));
    OK(cudaLaunchCooperativeKernel((void *)scale, 1, 1, arguments));
    std::thread([&] { scale<<<1, 1>>>(x, 1), OK(cudaDeviceSynchronize()); }).join();
    IS(first(x) == 31);

    size_t edges = 1;
    cudaGraphNode_t from, to;
    OK(cudaGraphGetEdges(graph, &from, &to, EDGE_DATA &edges)), IS(edges == 1 && from == kernel && to == copy);
    OK(cudaGraphNodeSetEnabled(instance, kernel, 0)), OK(cudaGraphLaunch(instance, one));
    OK(cudaStreamSynchronize(one)), IS(result == 31);
    OK(cudaGraphDestroyNode(kernel)), OK(cudaGraphNodeGetDependencies(copy, nullptr, EDGE_DATA &edges)), IS(edges == 0);

    float *scratch;
    OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 4, one)), OK(cudaMemcpyAsync(scratch, x, 4, cudaMemcpyDefault, one));
    scale<<<1, 1, 0, one>>>(scratch, 1);
    OK(cudaMemcpyAsync(x, scratch, 4, cudaMemcpyDefault, one)), OK(cudaFreeAsync(scratch, one));
    OK(cudaStreamEndCapture(one, &graph)), OK(cudaGraphInstantiate(&instance, graph));
    OK(cudaGraphLaunch(instance, one)), OK(cudaGraphLaunch(instance, one)), OK(cudaStreamSynchronize(one));
    IS(first(x) == 127);

    OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(one));
    GIVES(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(one, &graph));
    OK(cudaStreamDestroy(one)), OK(cudaEventDestroy(end));
    cudaGetLastError();
}

int main() {
    queries(), pool(), memory(), streams_and_graphs();
    float *x;
    poke<<<1, 1>>>(nullptr);
    GIVES(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    GIVES(cudaErrorIllegalAddress, cudaGetLastError()), GIVES(cudaErrorIllegalAddress, cudaMalloc(&x, 4));
    puts("done");
}
