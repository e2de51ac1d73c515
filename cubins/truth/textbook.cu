// Formulas that lose bits, and their compensated twins. A test finds each line by its comment.
#define KERNEL(name, T) extern "C" __global__ void name(const T* in, T* out, int n)

KERNEL(quadratic, float)
{
    int t = threadIdx.x;
    float a = in[3 * t], b = in[3 * t + 1], c = in[3 * t + 2];
    float product = 4 * a * c;
    float d = b * b - product;  // discriminant
    if (d < 0)  // no roots
        return;
    out[2 * t] = sqrtf(d) / a;
    out[2 * t + 1] = (-b + sqrtf(d)) / (2 * a);  // small root
}

KERNEL(variance, float)
{
    float sum = 0, squares = 0;
    for (int i = 0; i < n; i++) {
        float x = in[32 * i + threadIdx.x];
        sum += x;
        squares += x * x;
    }
    float mean = sum / n;
    float meanSquare = squares / n;
    out[threadIdx.x] = meanSquare - mean * mean;  // variance
}

KERNEL(determinant, double)
{
    const double* m = in + 4 * threadIdx.x;
    double det = m[0] * m[3] - m[1] * m[2];  // determinant
    out[threadIdx.x] = 3 * m[0] / det;
}

KERNEL(sums, float)
{
    float plain = 0, sum = 0, c = 0;
    for (int i = 0; i < n; i++) {
        float x = in[(i + threadIdx.x) % 32];
        plain += x;  // plain sum
        float y = x - c;
        float t = sum + y;
        c = (t - sum) - y;
        sum = t;
    }
    out[threadIdx.x] = plain / n;
    out[32 + threadIdx.x] = sum;
    out[64 + threadIdx.x] = c;
}

// Each of these writes a rounded value and its error.
KERNEL(error_terms, float)
{
    float a = in[threadIdx.x], b = in[32 + threadIdx.x], *own = out + 12 * threadIdx.x;
    float s = a + b, v = s - a;
    own[0] = s, own[1] = (a - (s - v)) + (b - v);

    float sum = 0, c = 0;
    for (int i = 0; i < n; i++) {
        float x = fabsf(in[i]), t = sum + x;
        c += fabsf(sum) >= x ? (sum - t) + x : (x - t) + sum;
        sum = t;
    }
    own[2] = sum + c, own[3] = c;

    float p = __fmul_rn(a, b), big = __fmul_rn(4097, a), bigger = __fmul_rn(4097, b);
    float ah = big - (big - a), al = a - ah, bh = bigger - (bigger - b), bl = b - bh;
    own[4] = p, own[5] = ((ah * bh - p) + ah * bl + al * bh) + al * bl;
    own[6] = ah, own[7] = al;

    float high = __int_as_float(__float_as_int(p) & 0xfffff000);
    own[8] = high, own[9] = p - high;
    float large = fmaxf(a, p), small = fminf(a, p), t = large + small;
    own[10] = t, own[11] = small - (t - large);
}

KERNEL(unseen, float)
{
    float x = in[threadIdx.x], y = in[32 + threadIdx.x];
    float noise = (x + 1e6f) - 1e6f;
    out[threadIdx.x] = y + 1e-9f * noise;
    out[32 + threadIdx.x] = (x + 1e3f) - 1e3f;  // seen
}

KERNEL(whole, float)
{
    float x = in[threadIdx.x] * 10;
    out[threadIdx.x] = (int)x;  // truncated
    out[32 + threadIdx.x] = (x * 0.25f + 12582912.0f) - 12582912.0f;  // magic
}

KERNEL(edges, float)
{
    float x = in[threadIdx.x];
    float large = 1e25f * x, small = 1e-25f * x;
    float square = large * large;  // overflow
    out[threadIdx.x] = sqrtf(square);
    float tiny = small * small;  // underflow
    out[32 + threadIdx.x] = tiny * 1e30f;
    float near = 1 - x * 1e-6f;
    out[64 + threadIdx.x] = logf(near);  // logarithm
}
