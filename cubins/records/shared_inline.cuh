// In both objects, so that the linker drops one copy and leaves its debug records behind.
template <int N> __device__ __noinline__ float square_plus(float x) { return x * x + N; }

__device__ __forceinline__ float inner(float x) { return x * x + 1.0f; }
__device__ __forceinline__ float outer(float x) { return inner(x) * inner(x + 2.0f) + 3.0f; }
