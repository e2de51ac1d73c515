// How much light a sphere absorbs from a ray that passes at some distance from its centre.
extern "C" __global__ void chord(const float* radius, const float* distance, float* absorbance)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float r = radius[i];
    float d = fminf(distance[i], r);  // so a ray that misses has a chord of zero
    float half_chord = sqrtf(r * r - d * d);
    float density = 0.8f * r + 0.1f;
    float depth = density * half_chord + 0.01f;
    float series = 0.04f * depth + 0.17f;
    series = series * depth + 0.5f;
    series = series * depth + 1.0f;
    absorbance[i] = series * depth;
}
