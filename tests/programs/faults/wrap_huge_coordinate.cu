// A wrapping texture of three texels, sampled at huge whole numbers. Their fraction is 0, so each
// gives the first texel, 1.
#include <cfloat>
#include <cstdio>

__global__ void sample(cudaTextureObject_t texture, float *x) { x[threadIdx.x] = tex1D<float>(texture, x[threadIdx.x]); }

int main() {
    const float texels[] = {1, 4, 9}, at[] = {16, 2147483648.f, 1e20f, -1e20f, FLT_MAX};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeArray;
    cudaMallocArray(&resource.res.array.array, &format, 3);
    cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels, 12, 12, 1, cudaMemcpyHostToDevice);
    cudaTextureDesc sampler = {};
    sampler.addressMode[0] = cudaAddressModeWrap;
    sampler.normalizedCoords = 1;
    cudaTextureObject_t texture;
    float *x, got[5];
    if (cudaCreateTextureObject(&texture, &resource, &sampler, nullptr) || cudaMalloc(&x, sizeof at)) return 2;
    cudaMemcpy(x, at, sizeof at, cudaMemcpyHostToDevice);
    sample<<<1, 5>>>(texture, x);
    if (cudaMemcpy(got, x, sizeof got, cudaMemcpyDeviceToHost)) return 2;
    int wrong = 0;
    for (int i = 0; i < 5; i++) printf("%g -> %g\n", at[i], got[i]), wrong |= got[i] != 1;
    return wrong;
}
