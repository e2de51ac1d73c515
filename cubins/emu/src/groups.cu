// Cooperative groups, whose masks differ between the lanes of a warp, and packed integers.
#include "probe.h"

#ifdef __CUDACC__
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

KERNEL(groups) {
    BEGIN(u32, bits);
    auto block = cg::this_thread_block();
    auto tile = cg::tiled_partition<8>(block);
    auto warp = cg::tiled_partition<32>(block);
    r.put(cg::inclusive_scan(tile, a)), r.put(cg::reduce(cg::binary_partition(warp, a & 1), a, cg::plus<u32>()));
    r.put(cg::reduce(cg::labeled_partition(warp, a & 3), a, cg::plus<u32>()));
    if (t & 8) r.put(tile.shfl(a, 2));
    else tile.sync(), r.put(tile.ballot(1));
    __shared__ u32 counts[4];
    if (t < 4) counts[t] = 0;
    block.sync();
    atomicAdd(&counts[a & 3], 1);
    block.sync();
    r.put(counts[t & 3]);
}

KERNEL(packed) {
    BEGIN(u32, bits);
    r.put(__vadd2(a, b)), r.put(__vminu2(a, b)), r.put(__vimin3_s16x2_relu(a, b, c)), r.put(__viaddmax_s16x2(a, b, c));
    r.put(__vimax3_s32(a, b, c));
    u32 byte, bytes;
    asm("cvt.rzi.u8.f32 %0, %1;" : "=r"(byte) : "f"((short)a / 64.0f));
#if __CUDA_ARCH__ >= 750
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"((int)a >> 23), "r"((int)b >> 23), "r"(c));
#else
    bytes = c << 16 | (min(max((int)a >> 23, -128), 127) & 255) << 8 | min(max((int)b >> 23, -128), 127) & 255;
#endif
    r.put(byte), r.put(bytes);
}
#else
KERNEL(groups) {
    BEGIN(u32, bits);
    // The sum, or the count, of the values of some threads that agree with `like` in the bits of `mask`.
    auto sum = [=](int from, int to, u32 mask, u32 like, bool counts = false) {
        u32 total = 0;
        for (u32 value : std::span(in->bits[0] + from, to - from)) total += (value ^ like) & mask ? 0 : counts ? 1 : value;
        return total;
    };
    int tile = id / 8 * 8, warp = id / 32 * 32;
    r.put(sum(tile, id + 1, 0, 0)), r.put(sum(warp, warp + 32, 1, a)), r.put(sum(warp, warp + 32, 3, a));
    r.put(t & 8 ? (u32)in->bits[0][tile + 2] : 255), r.put(sum(id - t, id - t + BLOCK, 3, t, true));
}

KERNEL(packed) {
    BEGIN(u32, bits);
    auto halves = [&](auto each) { r.put(u32(each(a >> 16, b >> 16, c >> 16)) << 16 | each(a, b, c) & 0xffff); };
    halves([](short x, short y, short) { return x + y; });
    halves([](unsigned short x, unsigned short y, short) { return min(x, y); });
    halves([](short x, short y, short z) { return max<short>(min({x, y, z}), 0); });
    halves([](short x, short y, short z) { return max<short>(x + y, z); });
    r.put(max<int>({(int)a, (int)b, (int)c}));
    auto clamp = [](int x) { return std::clamp(x >> 23, -128, 127) & 255; };
    r.put(std::clamp((short)a / 64, 0, 255)), r.put(c << 16 | clamp(a) << 8 | clamp(b));
}
#endif
