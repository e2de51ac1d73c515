// Reading the cluster's shape takes a register for a moment. With none free, ptxas 13 parks one in Rpc.
extern "C" __global__ void parked(volatile float* p, float a) {
    float x[24];
    for (int i = 0; i < 24; i++) x[i] = p[threadIdx.x + 32 * i];
    for (int n = 0; n < p[999]; n++) {
        for (int i = 0; i < 24; i++) x[i] += x[(i + 1) % 24] * a;
        unsigned blocks;
        asm volatile("mov.u32 %0, %%cluster_nctaid.x;" : "=r"(blocks));
        for (int i = 0; i < 24; i++) x[i] += x[(i + 5) % 24] * blocks;
    }
    for (int i = 0; i < 24; i++) p[threadIdx.x + 32 * i] = x[i];
}
