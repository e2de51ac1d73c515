// Kernels that take inputs from variables, or leave results in them.
namespace model { __constant__ float gain; }
__constant__ float weights[8];
__constant__ float preset = 0.7f;
static __device__ float bias[32];
__device__ float result[32];
__device__ unsigned calls;

extern "C" __global__ void direct(const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x] * model::gain + in[32 + threadIdx.x];
}

extern "C" __global__ void indexed(const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x] * weights[threadIdx.x % 8] + in[32 + threadIdx.x];
}

extern "C" __global__ void global(const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x] * bias[threadIdx.x] + in[32 + threadIdx.x];
}

// Reads a variable that has a value, and counts in one that starts at zero.
extern "C" __global__ void counted(const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x] * preset + in[32 + threadIdx.x];
    atomicAdd(&calls, 1);
}

extern "C" __global__ void into_variable(const float* in, float* out) {
    out[threadIdx.x] = 1;
    result[threadIdx.x] = in[threadIdx.x] * preset + in[32 + threadIdx.x];
    bias[threadIdx.x] = 0;
}

// A negative index leaves the parameters for the driver's words before them.
struct Table { float at[64]; };
extern "C" __global__ void driver_word(Table table, float* out, int index) {
    out[threadIdx.x] = table.at[index] * out[0] + 1;
}
