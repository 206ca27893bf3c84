// Makes the mistake that its argument names.
#include <cooperative_groups.h>

#include <cstdio>
#include <string>

__global__ void bump(int* x) { x[threadIdx.x] += 1; }
__global__ void meet(int*) { cooperative_groups::this_grid().sync(); }
__global__ void spin(volatile int* x) { for (int i = 0; *x == 0; i++) x[1] = i; }

int main(int, char** argv) {
  const std::string mistake = argv[1];
  int own[8] = {}, *counts, *shared;
  cudaMalloc(&counts, sizeof own);
  cudaMallocManaged(&shared, sizeof own);
  cudaMemset(counts, 0, mistake == "unwritten" ? 8 : sizeof own);
  puts("before");
  if (mistake == "freed" || mistake == "twice") cudaFree(counts);
  if (mistake == "twice") return cudaFree(counts), 0;
  if (mistake == "touch") return counts[2];
  if (mistake == "stale") return cudaFree(shared), shared[1];
  if (mistake == "null") return *static_cast<volatile int*>(nullptr);
  if (mistake == "long") cudaMemcpy(counts + 1, own, sizeof own, cudaMemcpyHostToDevice);
  if (mistake == "reversed") cudaMemcpy(own, counts, sizeof own, cudaMemcpyHostToDevice);
  if (mistake == "lacking") cudaCreateTextureObject(nullptr, nullptr, nullptr, nullptr);
  if (mistake == "meet") meet<<<2, 1>>>(counts);
  if (mistake == "spin") spin<<<1, 1>>>(counts);
  while (mistake == "endless") cudaDeviceSynchronize();
  bump<<<1, mistake == "beyond" ? 9 : mistake == "huge" ? 2000 : 8>>>(mistake == "host" ? own : counts);
}
