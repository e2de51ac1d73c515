// The frame of generated kernels, which replace all its instructions but the last EXIT.
// It holds one of each instruction whose encoding differs between targets, and is long enough.
struct Constants {
    unsigned words[12];
};

extern "C" __global__ void generated(float4 *rows, Constants) {
    float4 quad = rows[threadIdx.x];
#pragma unroll
    for (int n = 0; n < 400; n++) quad.x = quad.x * quad.y + quad.z;
    rows[threadIdx.x] = make_float4(quad.x, quad.w, quad.y, quad.z);
}
