// Tensor copies, by a map that a kernel makes, so that it is laid out by ptxas and not by the emulator.
#define RUN(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define SET(field, type, rest, ...) RUN("tensormap.replace.tile." field ".global.b1024." type " [%0], " rest ";", "l"(map), ##__VA_ARGS__)

__device__ unsigned shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// A tensor of 20 by 12 by 3 words, with rows of 24. A box is 16 by 8 by 2, of which every `step`th row counts.
__device__ void describe(char *map, unsigned *tensor, int step, bool is_swizzled) {
    SET("global_address", "b64", "%1", "l"(tensor));
    SET("rank", "b32", "2");
    SET("elemtype", "b32", "2");
    SET("global_dim", "b32", "0, 20"); SET("global_dim", "b32", "1, 12"); SET("global_dim", "b32", "2, 3");
    SET("global_stride", "b64", "0, 96"); SET("global_stride", "b64", "1, 1152");
    SET("box_dim", "b32", "0, 16"); SET("box_dim", "b32", "1, 8"); SET("box_dim", "b32", "2, 2");
    SET("element_stride", "b32", "1, %1", "r"(step));
    if (is_swizzled) SET("swizzle_mode", "b32", "2");
    RUN("fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map));
}

// Loads the box at (8, y, 1) and shows it as it lies in shared memory. Stores it at (12, 6, 0) of `other`, and then
// adds it there.
extern "C" __global__ void boxes(char *maps, unsigned *tensor, unsigned *other, unsigned *shown, int y, int step, int is_swizzled) {
    __shared__ alignas(1024) unsigned tile[256];
    __shared__ unsigned long long barrier;
    describe(maps, tensor, step, is_swizzled), describe(maps + 128, other, step, is_swizzled);
    RUN("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared(&barrier)), "r"((7 / step + 1) * 128));
    RUN("cp.async.bulk.tensor.3d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {8, %2, 1}], [%3];",
        "r"(shared(tile)), "l"(maps), "r"(y), "r"(shared(&barrier)));
    RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }", "r"(shared(&barrier)));
    for (int n = 0; n < (7 / step + 1) * 32; n++) shown[n] = tile[n];
    RUN("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {12, 6, 0}], [%1];", "l"(maps + 128), "r"(shared(tile)));
    RUN("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
    RUN("cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group [%0, {12, 6, 0}], [%1];", "l"(maps + 128), "r"(shared(tile)));
    RUN("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

#if __CUDA_ARCH__ >= 1000
// Each block does its own work, and that of any block whose launch it can cancel.
extern "C" __global__ void stealing(unsigned *done) {
    __shared__ uint4 answer;
    __shared__ unsigned long long barrier;
    RUN("mbarrier.init.shared.b64 [%0], 1;", "r"(shared(&barrier)));
    answer = {~0u, ~0u, ~0u, ~0u};
    for (unsigned block = blockIdx.x, has_work = 1, phase = 0; has_work; phase ^= 1) {
        done[block] += block + 1;
        RUN("mbarrier.arrive.expect_tx.shared.b64 _, [%1], 16; fence.proxy.async;"
            "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [%0], [%1];",
            "r"(shared(&answer)), "r"(shared(&barrier)));
        RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "r"(shared(&barrier)), "r"(phase));
        asm volatile("{ .reg .b128 a; .reg .pred p; ld.shared.b128 a, [%2]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, a;"
                     "selp.u32 %0, 1, 0, p; @p clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %1, a; }"
                     : "=r"(has_work), "+r"(block) : "r"(shared(&answer)) : "memory");
    }
}
#endif
