// Compiled twice, it gives two kernels of one name, whose sites lie at the same offset.
static __global__ void twin(float* x) { x[0] = x[1] * x[2] + ADDEND; }
void LAUNCH(float* x) { twin<<<1, 1>>>(x); }
