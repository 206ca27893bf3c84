// Makes many kinds of calls, and prints what each led to.
#include <cooperative_groups.h>
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <thread>
#include <vector>

#include "step.h"

struct Shape {
  __device__ virtual int sides() const = 0;
};
struct Square : Shape {
  __device__ int sides() const override { return 4; }
};
struct View {
  char tag;
  int* rows[2];
  short count;
};

__constant__ int weights[2] = {10, 20};
namespace stats {
__device__ int total = 5;
}
__managed__ int flag = 1;

__global__ void make(Shape** slot) { *slot = new Square; }
__global__ void ask(Shape** slot) { printf("a square has %d sides\n", (*slot)->sides()); }
__global__ void add(int* x, int n) {
  if (threadIdx.x < n) x[threadIdx.x] += STEP;
}
__global__ void weigh(View view, int** table) {
  if (view.tag == 'v' && threadIdx.x < view.count) atomicAdd(&stats::total, weights[threadIdx.x] * (*view.rows[threadIdx.x] + *table[0]));
  table[1] = view.rows[1] + flag;
}
__global__ void meet(int* x) {
  x[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0) x[3] = x[2] + x[1];
}

const char* const TWICE = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry twice(.param .u64 x) { .reg .b64 %x; .reg .b32 %v;
  ld.param.u64 %x, [x]; ld.global.u32 %v, [%x]; add.u32 %v, %v, %v; st.global.u32 [%x], %v; })";

int first(const int* x) {
  int value = -1;
  cudaMemcpy(&value, x, sizeof value, cudaMemcpyDefault);
  return value;
}

int main(int argc, char** argv) {
  Shape** slot;
  cudaMalloc(&slot, sizeof *slot);
  make<<<1, 1>>>(slot);
  ask<<<1, 1>>>(slot);
  printf("%s comes before the kernel's text\n", argv[argc - 1]);
  cudaDeviceSynchronize();

  int *x, **table;
  cudaMalloc(&x, 4 * sizeof(int));
  cudaMemset(x, 0, 4 * sizeof(int));
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  add<<<1, 32, 0, stream>>>(x, 4);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph);
  for (int i = 0; i < 2; i++) cudaGraphLaunch(ready, stream);
  cudaLaunchHostFunc(stream, [](void* text) { puts(static_cast<char*>(text)); }, const_cast<char*>("called back"));
  printf("graph %d\n", first(x));

  CUmodule module;
  CUfunction twice;
  void* arguments[] = {&x};
  auto init = reinterpret_cast<decltype(&cuInit)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"));
  init(0);
  cuModuleLoadData(&module, TWICE);
  printf("no such kernel %d\n", cuModuleGetFunction(&twice, module, "thrice"));
  cuModuleGetFunction(&twice, module, "twice");
  cuLaunchKernel(twice, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
  printf("module %d\n", first(x));

  const int weight = 30;
  int total;
  cudaMallocManaged(&table, 2 * sizeof(int*));
  table[0] = x + 1, flag = 2;
  cudaMemcpyToSymbol(weights, &weight, sizeof weight, sizeof weight);
  weigh<<<1, 2>>>({'v', {x, x + 1}, 2}, table);
  cudaMemcpyFromSymbol(&total, stats::total, sizeof total);
  printf("total %d, pointer %d\n", total, int(table[1] - x));

  std::vector<int> own(4, 1);
  int* mapped;
  cudaHostRegister(own.data(), sizeof(int) * own.size(), cudaHostRegisterMapped);
  cudaHostGetDevicePointer(&mapped, own.data(), 0);
  add<<<1, 4>>>(mapped, 4);
  cudaDeviceSynchronize();
  printf("registered %d\n", own[3]);

  cudaPitchedPtr volume;
  cudaMemcpy3DParms part{};
  cudaMalloc3D(&volume, make_cudaExtent(8, 2, 3));
  cudaMemset3D(volume, 1, make_cudaExtent(8, 2, 3));
  part.srcPtr = volume, part.srcPos = make_cudaPos(4, 0, 1), part.extent = make_cudaExtent(4, 2, 2);
  part.dstPtr = make_cudaPitchedPtr(own.data(), 4, 4, 2), part.kind = cudaMemcpyDeviceToHost;
  cudaMemcpy3D(&part);
  printf("volume %x\n", own[3]);

  printf("too many blocks %s\n", cudaGetErrorName(cudaLaunchCooperativeKernel(meet, 100000, 1, arguments)));
  std::thread([] { printf("another thread %d\n", cudaGetLastError()); }).join();
  printf("this thread %d\n", cudaGetLastError());
  cudaLaunchCooperativeKernel(meet, 3, 1, arguments);
  cudaDeviceProp about;
  cudaGetDeviceProperties(&about, 0);
  printf("met %d on %d.%d\n", first(x + 3), about.major, about.minor);
  return 7;
}
