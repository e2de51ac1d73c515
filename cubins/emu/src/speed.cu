// Four kinds of work, for the emulator's benchmark. A host compiler builds the same source.

// Short threads that wait on memory.
extern "C" __global__ void stencil(const double *in, double *out, int width, int height, double rate) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int at = y * width + x;
    double around = in[at - 1] + in[at + 1] + in[at - width] + in[at + width];
    out[at] = fma(rate, fma(-4.0, in[at], around), in[at]);
}

// Dense arithmetic, with a root and a division.
extern "C" __global__ void forces(const float *bodies, float *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2], fx = 0, fy = 0, fz = 0;
    for (int j = 0; j < count; j++) {
        float dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
        float square = fmaf(dz, dz, fmaf(dy, dy, fmaf(dx, dx, 0.01f)));
        float pull = bodies[4 * j + 3] / (square * sqrtf(square));
        fx = fmaf(dx, pull, fx), fy = fmaf(dy, pull, fy), fz = fmaf(dz, pull, fz);
    }
    out[3 * i] = fx, out[3 * i + 1] = fy, out[3 * i + 2] = fz;
}

// Lanes that leave a loop at different times.
extern "C" __global__ void escape(int *out, int width, float step, int limit) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float cx = fmaf(column, step, -2.0f), cy = fmaf(row, step, -1.25f), x = 0, y = 0;
    int turns = 0;
    while (turns < limit && fmaf(x, x, y * y) <= 4.0f) {
        float next = fmaf(x, x, fmaf(-y, y, cx));
        y = fmaf(2.0f * x, y, cy);
        x = next;
        turns++;
    }
    out[row * width + column] = turns;
}

// Atomic sums at scattered places.
extern "C" __global__ void scatter(const float *places, const float *weights, float *cells, int count, int size) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    int cell = (int)(places[i] * size);
    atomicAdd(cells + cell, fmaf(places[i], size, -cell) * weights[i]);
}
