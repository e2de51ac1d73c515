// Sparse products that share their indices, which ptxas keeps for reuse, with sites among them.
extern "C" __global__ void sparse(const unsigned* a, float* c) {
    unsigned r[13];
    float d[8][4], x = c[999], y = c[998];
    for (int i = 0; i < 13; i++) r[i] = a[threadIdx.x * 13 + i];
    for (int j = 0; j < 8; j++)
        for (int i = 0; i < 4; i++) d[j][i] = c[threadIdx.x * 32 + j * 4 + i];
#pragma unroll 1
    for (int n = 0; n < a[1000]; n++)
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const unsigned* b = r + 4 + j % 2 * 4;
            asm volatile("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"
                         " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%0,%1,%2,%3}, %12, 0x0;"
                         : "+f"(d[j][0]), "+f"(d[j][1]), "+f"(d[j][2]), "+f"(d[j][3])
                         : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]),
                           "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(r[12]));
            if (j < 3) x += x * y;
        }
    for (int j = 0; j < 8; j++) c[threadIdx.x * 8 + j] = d[j][0] * d[j][1] + d[j][2] + d[j][3] + x;
}
