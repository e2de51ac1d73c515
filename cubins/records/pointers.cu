// Calls through a table of pointers, which the call graph knows only by their type.
extern "C" {
__device__ __noinline__ float leaf(float x) { return x * x + 1.0f; }
__device__ __noinline__ float square(float x) { return leaf(x) * x + 2.0f; }
__device__ __noinline__ float cube(float x) { return x * x * x + 3.0f; }
__device__ __noinline__ float direct(float x) { return x * x + 4.0f; }
__device__ float (*table[2])(float) = {square, cube};

__global__ void through_table(float *p, int i) { p[0] = table[i](p[1]); }
__global__ void by_name(float *p) { p[0] = direct(p[1]); }
}
