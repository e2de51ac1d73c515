// Uses arrays, textures and surfaces as programs do, and holds each result against its documentation.
// It prints the checks that fail.
#include <cstdio>
#include <cstring>
#include <cuda.h>

#define IS(condition) ((condition) ? 0 : printf("line %d: %s\n", __LINE__, #condition))
#define GIVES(status, ...) IS((__VA_ARGS__) == status)
#define OK(...) GIVES(0, __VA_ARGS__)

typedef cudaTextureObject_t Texture;
__managed__ float result;

__global__ void fetch(Texture t, int x) { result = tex1Dfetch<float>(t, x); }
__global__ void plane(Texture t, float x, float y, float level) { result = tex2DLod<float>(t, x, y, level); }
__global__ void volume(Texture t, float x, float y, float z) { result = tex3D<float>(t, x, y, z); }
__global__ void negate(cudaSurfaceObject_t s) {
    int byte = 4 * threadIdx.x, row = threadIdx.y;
    surf2Dwrite(-surf2Dread<float>(s, byte, row), s, byte, row);
}

template <class... T> static float read(void (*kernel)(Texture, T...), Texture t, T... place) {
    kernel<<<1, 1>>>(t, place...);
    OK(cudaDeviceSynchronize());
    return result;
}

static cudaResourceDesc of_array(cudaArray_t array) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    return resource;
}

static Texture texture(cudaResourceDesc resource, cudaTextureDesc sampling = {}) {
    Texture t = 0;
    OK(cudaCreateTextureObject(&t, &resource, &sampling, nullptr));
    return t;
}

static const cudaChannelFormatDesc FLOATS = {32, 0, 0, 0, cudaChannelFormatKindFloat};
static const float IMAGE[3][4] = {{0, 1, 2, 3}, {10, 11, 12, 13}, {20, 21, 22, 23}};

static void planes() {
    cudaArray_t array, other;
    OK(cudaMallocArray(&array, &FLOATS, 4, 3, cudaArraySurfaceLoadStore));
    OK(cudaMallocArray(&other, &FLOATS, 4, 3));
    OK(cudaMemcpy2DToArrayAsync(array, 0, 0, IMAGE, 16, 16, 3, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidValue, cudaMemcpy2DToArray(array, 4, 0, IMAGE, 16, 16, 1, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidMemcpyDirection, cudaMemcpy2DToArray(array, 0, 0, IMAGE, 16, 16, 1, cudaMemcpyDeviceToHost));

    cudaTextureDesc sampling = {{cudaAddressModeWrap, cudaAddressModeBorder}, cudaFilterModeLinear}, told;
    sampling.normalizedCoords = 1, sampling.borderColor[0] = 7;
    Texture t = texture(of_array(array), sampling);
    IS(read(plane, t, 1.25f, 0.5f, 0.f) == 10.5f && read(plane, t, 0.f, -1.f, 0.f) == 7);
    OK(cudaGetTextureObjectTextureDesc(&told, t));
    IS(told.borderColor[0] == 7 && told.filterMode == cudaFilterModeLinear);

    cudaSurfaceObject_t surface;
    cudaResourceDesc resource = of_array(other);
    GIVES(cudaErrorInvalidValue, cudaCreateSurfaceObject(&surface, &resource));
    resource = of_array(array);
    OK(cudaCreateSurfaceObject(&surface, &resource));
    negate<<<1, dim3(4, 2)>>>(surface);
    float corner[2][2];
    OK(cudaMemcpy2DArrayToArray(other, 0, 0, array, 8, 1, 8, 2));
    OK(cudaMemcpy2DFromArray(corner, 8, other, 0, 0, 8, 2, cudaMemcpyDeviceToHost));
    IS(corner[0][1] == -13 && corner[1][0] == 22);

    cudaChannelFormatDesc format;
    cudaExtent extent;
    unsigned flags;
    OK(cudaArrayGetInfo(&format, &extent, &flags, array));
    IS(!memcmp(&format, &FLOATS, sizeof format) && extent.height == 3 && !extent.depth && flags == cudaArraySurfaceLoadStore);
    GIVES(cudaErrorInvalidValue, cudaDestroyTextureObject(surface));
    OK(cudaDestroySurfaceObject(surface)), OK(cudaDestroyTextureObject(t)), OK(cudaFreeArray(array));
    GIVES(cudaErrorInvalidResourceHandle, cudaGetChannelDesc(&format, array));
}

static void volumes_and_mipmaps() {
    cudaArray_t array;
    OK(cudaMalloc3DArray(&array, &FLOATS, {3, 2, 3}));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr((void *)IMAGE, 8, 2, 2), copy.dstArray = array, copy.dstPos = {1, 0, 0};
    copy.extent = {2, 2, 3}, copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    IS(read(volume, texture(of_array(array)), 2.5f, 1.5f, 2.5f) == 23);

    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &FLOATS, {2, 2, 0}, 9));
    for (int level = 0; level < 2; level++) {
        OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
        OK(cudaMemcpy2DToArray(array, 0, 0, IMAGE[2 * level], 16, 8 >> level, 2 >> level, cudaMemcpyDefault));
    }
    GIVES(cudaErrorInvalidValue, cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, 2));
    cudaTextureDesc sampling = {};
    sampling.normalizedCoords = 1, sampling.mipmapFilterMode = cudaFilterModeLinear, sampling.maxMipmapLevelClamp = 1;
    IS(read(plane, texture(resource, sampling), 0.25f, 0.75f, 0.25f) == 12.5f);
    OK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

static void linear_memory() {
    const unsigned char bytes[2][32] = {{0, 51}, {255, 102}};
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    OK(cudaMalloc(&resource.res.linear.devPtr, sizeof bytes));
    OK(cudaMemcpy(resource.res.linear.devPtr, bytes, sizeof bytes, cudaMemcpyDefault));
    resource.res.linear.desc = cudaCreateChannelDesc<unsigned char>(), resource.res.linear.sizeInBytes = 33;
    cudaTextureDesc sampling = {{}, cudaFilterModeLinear, cudaReadModeNormalizedFloat};
    Texture t = texture(resource, sampling);
    IS(read(fetch, t, 1) == 0.2f && read(fetch, t, 32) == 1 && read(fetch, t, 33) == 0);

    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D.width = resource.res.pitch2D.height = 2, resource.res.pitch2D.pitchInBytes = 32;
    IS(read(plane, texture(resource, sampling), 1.5f, 1.5f, 0.f) == 0.4f);
    sampling.readMode = cudaReadModeElementType;
    GIVES(cudaErrorInvalidFilterSetting, cudaCreateTextureObject(&t, &resource, &sampling, nullptr));
    resource.res.pitch2D.desc = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
    GIVES(cudaErrorInvalidChannelDescriptor, cudaCreateTextureObject(&t, &resource, &sampling, nullptr));
}

static void through_the_driver() {
    CUDA_ARRAY_DESCRIPTOR shape = {4, 3, CU_AD_FORMAT_FLOAT, 1};
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    OK(cuArrayCreate(&resource.res.array.hArray, &shape));
    CUDA_MEMCPY2D copy = {};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = IMAGE, copy.srcPitch = copy.WidthInBytes = 16;
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = resource.res.array.hArray, copy.dstY = 1, copy.Height = 2;
    OK(cuMemcpy2D(&copy));
    OK(cuMemcpyHtoA(copy.dstArray, 4, IMAGE[2], 8));
    CUDA_TEXTURE_DESC sampling = {{CU_TR_ADDRESS_MODE_MIRROR}, CU_TR_FILTER_MODE_POINT, CU_TRSF_NORMALIZED_COORDINATES};
    CUtexObject t;
    OK(cuTexObjectCreate(&t, &resource, &sampling, nullptr));
    IS(read(plane, t, 1.1f, 0.9f, 0.f) == 13 && read(plane, t, 0.6f, 0.1f, 0.f) == 21);
    CUDA_ARRAY3D_DESCRIPTOR told;
    OK(cuArray3DGetDescriptor(&told, copy.dstArray));
    IS(told.Width == 4 && told.Depth == 0 && told.Format == CU_AD_FORMAT_FLOAT && told.NumChannels == 1);
    OK(cuTexObjectDestroy(t)), OK(cuArrayDestroy(copy.dstArray));

    fetch<<<1, 1>>>(t, 0);
    IS(cudaDeviceSynchronize() != cudaSuccess);
}

int main() {
    cudaDeviceProp gpu;
    OK(cudaGetDeviceProperties(&gpu, 0));
    IS(gpu.maxTexture2D[1] == 65536 && gpu.maxTexture3D[0] == 16384 && gpu.maxSurfaceCubemapLayered[1] == 2046);
    planes(), volumes_and_mipmaps(), linear_memory(), through_the_driver();
    puts("done");
}
