// Blurs a signal through shared memory, and checks the result. A GPU often passes it, but it has a fault to find:
//     oxiptx-explore exec blur.cu
#include <cmath>
#include <cstdio>
#include <vector>

#define TILE 128

__global__ void blur(const float* in, float* out, int n) {
    __shared__ float tile[TILE + 2];
    int t = threadIdx.x, i = blockIdx.x * TILE + t;
    tile[t + 1] = i < n ? in[i] : 0;
    if (t == 0) tile[0] = i > 0 ? in[i - 1] : 0;
    if (t == TILE - 1) tile[TILE + 1] = i + 1 < n ? in[i + 1] : 0;
    if (i < n) out[i] = (tile[t] + tile[t + 1] + tile[t + 2]) / 3;
}

int main() {
    const int n = 1000;
    std::vector<float> signal(n), blurred(n);
    for (int i = 0; i < n; i++) signal[i] = std::sin(0.1f * i);

    float *in, *out;
    cudaMalloc(&in, n * sizeof(float));
    cudaMalloc(&out, n * sizeof(float));
    cudaMemcpy(in, signal.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    blur<<<(n + TILE - 1) / TILE, TILE>>>(in, out, n);
    cudaMemcpy(blurred.data(), out, n * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(in);
    cudaFree(out);

    int wrong = 0;
    for (int i = 0; i < n; i++) {
        float sum = (i > 0 ? signal[i - 1] : 0) + signal[i] + (i + 1 < n ? signal[i + 1] : 0);
        wrong += std::fabs(blurred[i] - sum / 3) > 1e-6f;
    }
    std::printf("%d of %d values are wrong\n", wrong, n);
    return wrong != 0;
}
