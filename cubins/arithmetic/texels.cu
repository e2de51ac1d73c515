// One access to a texture or a surface each. A thread reads four words of coordinates, and writes four over them.
// The handle is a parameter, except where the name ends in `_own`: there each thread has its own, as its last word.
typedef unsigned long long Handle;

#define KERNEL(name, ...)                                                     \
    extern "C" __global__ void name(Handle t, uint4 *words) {                 \
        uint4 i = words[threadIdx.x];                                         \
        float4 f = *(float4 *)&i;                                             \
        auto result = __VA_ARGS__;                                            \
        memcpy(&i, &result, sizeof result);                                   \
        words[threadIdx.x] = i;                                               \
    }

__device__ float shifted(Handle t, float x, float y, int across, int down) {
    float4 f;
    asm("tex.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6}], {%7,%8};"
        : "=f"(f.x), "=f"(f.y), "=f"(f.z), "=f"(f.w) : "l"(t), "f"(x), "f"(y), "r"(across), "r"(down));
    return f.x;
}
__device__ uint2 as_halves(Handle t, float x, float y) {
    uint2 h;
    asm("tex.2d.v2.f16x2.f32 {%0,%1}, [%2,{%3,%4}];" : "=r"(h.x), "=r"(h.y) : "l"(t), "f"(x), "f"(y));
    return h;
}
__device__ uint2 extent_of(Handle t) {
    uint2 e;
    asm("txq.width.b32 %0, [%2]; txq.height.b32 %1, [%2];" : "=r"(e.x), "=r"(e.y) : "l"(t));
    return e;
}

KERNEL(fetch, tex1Dfetch<float>(t, i.x))
KERNEL(line, tex1D<float>(t, f.x))
KERNEL(plane, tex2D<float4>(t, f.x, f.y))
KERNEL(plane_last, tex2D<float4>(t, f.x, f.y).w)
KERNEL(plane_own, tex2D<float>(i.w, f.x, f.y))
KERNEL(plane_level, tex2DLod<float>(t, f.x, f.y, f.z))
KERNEL(plane_shifted, shifted(t, f.x, f.y, i.z, i.w))
KERNEL(plane_halves, as_halves(t, f.x, f.y))
KERNEL(layers, tex2DLayered<float>(t, f.x, f.y, i.z))
KERNEL(volume, tex3D<float>(t, f.x, f.y, f.z))
KERNEL(cube, texCubemap<float>(t, f.x, f.y, f.z))
KERNEL(gather, tex2Dgather<float4>(t, f.x, f.y, 1))
KERNEL(extent, extent_of(t))
KERNEL(load_trap, surf2Dread<float>(t, i.x, i.y))
KERNEL(load_clamp, surf2DLayeredread<float2>(t, i.x, i.y, i.z, cudaBoundaryModeClamp))
KERNEL(store_zero, (surf3Dwrite(f.w, t, i.x, i.y, i.z, cudaBoundaryModeZero),
                    surf3Dread<float>(t, i.x, i.y, i.z, cudaBoundaryModeZero)))
