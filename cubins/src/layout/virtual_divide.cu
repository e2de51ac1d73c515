// Provokes a call through a pointer beside a slow path, which returns through a register of its own.
struct Base {
    __device__ virtual float apply(float x, float y) const { return fmaf(x, y, 1.0f); }
};
struct Square : Base {
    __device__ float apply(float x, float y) const override { return fmaf(x, x, y); }
};

extern "C" __global__ void virtual_divide(float *out, const float *in, const int *sel) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
    Base base;
    Square square;
    const Base *volatile all[2] = {&base, &square};
    out[i] = all[sel[i] & 1]->apply(fmaf(a, b, c), b) / sqrtf(a * a + 1.0f);
}
