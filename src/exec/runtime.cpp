// Stands in for the CUDA runtime and driver in a program that `exec` runs. It only passes each call on, and does what it
// is told; `host.rs` is the other end. A FORWARD line follows this text for each call that takes only plain words.

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

using Word = std::uint64_t;

extern "C" char __executable_start;

namespace {

constexpr int kFrames = 24;

struct Request {
  char name[64];
  Word arguments[16];
  Word frames[kFrames];
  Word thread;
};

enum Action : Word { kReturn, kAllocate, kMap, kUnmap, kPrint, kCall, kExit };

struct Order {
  Word action, a, b, c, d;
};

int channel = -1, shared_memory = -1;
pid_t owner;
pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

template <class T> Word word(T value) { return (Word)value; }

void tell(const void* bytes, size_t count) {
  ssize_t sent;
  while ((sent = send(channel, bytes, count, MSG_NOSIGNAL)) < 0 && errno == EINTR) {}
  if (sent != ssize_t(count)) _exit(1);
}

void hear(void* bytes, size_t count) {
  for (char* next = static_cast<char*>(bytes); count > 0;) {
    const ssize_t got = read(channel, next, count);
    if (got == 0 || (got < 0 && errno != EINTR)) _exit(1);
    if (got > 0) next += got, count -= got;
  }
}

Word obey(const Order& order) {
  void* const address = reinterpret_cast<void*>(order.a);
  switch (order.action) {
    case kAllocate: return word(malloc(order.a));
    case kMap: return word(mmap(address, order.b, PROT_READ | PROT_WRITE, MAP_SHARED, shared_memory, order.c));
    case kUnmap: return munmap(address, order.b);
    case kPrint: fwrite(address, 1, order.b, stdout), free(address); return 0;
    case kCall: reinterpret_cast<void (*)(Word, Word, Word)>(order.a)(order.b, order.c, order.d); return 0;
    default: fflush(nullptr), _exit(1);
  }
}

// A crash's own address is the fourth frame only as long as this is not inlined.
__attribute__((noinline)) Word call(const char* name, std::initializer_list<Word> arguments) {
  if (getpid() != owner) return cudaErrorInitializationError;
  Request request{};
  strncpy(request.name, name, sizeof request.name - 1);
  memcpy(request.arguments, arguments.begin(), arguments.size() * sizeof(Word));
  void* frames[kFrames];
  for (int at = backtrace(frames, kFrames); at-- > 0;) request.frames[at] = word(frames[at]) - word(&__executable_start);
  request.thread = word(pthread_self());
  pthread_mutex_lock(&turn);
  tell(&request, sizeof request);
  Order order;
  while (hear(&order, sizeof order), order.action != kReturn) {
    const Word result = obey(order);
    tell(&result, sizeof result);
  }
  pthread_mutex_unlock(&turn);
  return order.a;
}

template <class... T> cudaError_t pass(const char* name, T... values) { return cudaError_t(call(name, {word(values)...})); }

void crashed(int number, siginfo_t* about, void*) {
  call("crashed", {word(number), word(about->si_addr)});
  raise(number);
}

// Before the program's own constructors, which may allocate.
__attribute__((constructor(101))) void connect() {
  const char* const descriptors = getenv("OXIPTX_DEVICE");
  if (!descriptors || sscanf(descriptors, "%d %d", &channel, &shared_memory) != 2) _exit(1);
  for (const int descriptor : {channel, shared_memory}) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  owner = getpid();
  static char spare_stack[1 << 17];
  const stack_t stack{spare_stack, 0, sizeof spare_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_sigaction = crashed;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigaction(number, &action, nullptr);
}

cudaError_t find(const char* name, void** address, void* outcome) {
  *address = dlsym(RTLD_DEFAULT, name);
  return pass("entryPoint", name, *address, outcome);
}

}  // namespace

extern "C" {

// The program itself is the driver.
void* __real_dlopen(const char* file, int mode);
void* __wrap_dlopen(const char* file, int mode) { return __real_dlopen(file && strstr(file, "libcuda.so") ? nullptr : file, mode); }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return pass(__func__, &grid, &block, shared, stream);
}
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream) {
  return pass(__func__, kernel, &grid, &block, args, shared, stream);
}
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream) {
  return pass(__func__, kernel, &grid, &block, args, shared, stream);
}
cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream) {
  return pass(__func__, kernel, &grid, &block, args, shared, stream);
}
cudaError_t cudaMalloc3D(cudaPitchedPtr* made, cudaExtent extent) { return pass(__func__, made, &extent); }
cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) { return pass(__func__, &to, value, &extent, 0); }
cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return pass(__func__, &to, value, &extent, stream);
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned, unsigned long long, cudaDriverEntryPointQueryResult* outcome) {
  return find(name, address, outcome);
}
#endif
cudaError_t cudaGetDriverEntryPoint(const char* name, void** address, unsigned long long, cudaDriverEntryPointQueryResult* outcome) {
  return find(name, address, outcome);
}
int cuGetProcAddress_v2(const char* name, void** address, int, Word, void* outcome) { return find(name, address, outcome); }

cudaError_t cudaRuntimeGetVersion(int* version) { return pass(__func__, version, CUDART_VERSION); }
cudaError_t cudaDriverGetVersion(int* version) { return pass(__func__, version, CUDART_VERSION); }
int cuDriverGetVersion(int* version) { return pass(__func__, version, CUDART_VERSION); }

// Only the header knows this struct, which changes with each release.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* about, int device) {
  *about = {};
  if (const cudaError_t error = pass(__func__, about->name, sizeof about->name, device)) return error;
  pass("cuDeviceTotalMem", &about->totalGlobalMem, device);
#define FIELD(field, attribute)                                          \
  {                                                                      \
    int value = 0;                                                       \
    pass("cudaDeviceGetAttribute", &value, cudaDevAttr##attribute, device); \
    about->field = value;                                                \
  }
  FIELD(major, ComputeCapabilityMajor) FIELD(minor, ComputeCapabilityMinor) FIELD(multiProcessorCount, MultiProcessorCount)
  FIELD(warpSize, WarpSize) FIELD(maxThreadsPerBlock, MaxThreadsPerBlock) FIELD(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor)
  FIELD(maxThreadsDim[0], MaxBlockDimX) FIELD(maxThreadsDim[1], MaxBlockDimY) FIELD(maxThreadsDim[2], MaxBlockDimZ)
  FIELD(maxGridSize[0], MaxGridDimX) FIELD(maxGridSize[1], MaxGridDimY) FIELD(maxGridSize[2], MaxGridDimZ)
  FIELD(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor) FIELD(regsPerBlock, MaxRegistersPerBlock)
  FIELD(regsPerMultiprocessor, MaxRegistersPerMultiprocessor) FIELD(sharedMemPerBlock, MaxSharedMemoryPerBlock)
  FIELD(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin) FIELD(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor)
  FIELD(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock) FIELD(totalConstMem, TotalConstantMemory) FIELD(memPitch, MaxPitch)
  FIELD(textureAlignment, TextureAlignment) FIELD(l2CacheSize, L2CacheSize) FIELD(memoryBusWidth, GlobalMemoryBusWidth)
  FIELD(canMapHostMemory, CanMapHostMemory) FIELD(concurrentKernels, ConcurrentKernels) FIELD(asyncEngineCount, AsyncEngineCount)
  FIELD(unifiedAddressing, UnifiedAddressing) FIELD(managedMemory, ManagedMemory) FIELD(concurrentManagedAccess, ConcurrentManagedAccess)
  FIELD(cooperativeLaunch, CooperativeLaunch) FIELD(clusterLaunch, ClusterLaunch) FIELD(memoryPoolsSupported, MemoryPoolsSupported)
  FIELD(streamPrioritiesSupported, StreamPrioritiesSupported) FIELD(hostRegisterSupported, HostRegisterSupported)
  FIELD(globalL1CacheSupported, GlobalL1CacheSupported) FIELD(localL1CacheSupported, LocalL1CacheSupported)
#if CUDART_VERSION < 13000
  FIELD(clockRate, ClockRate) FIELD(memoryClockRate, MemoryClockRate) FIELD(deviceOverlap, GpuOverlap)
#endif
  return cudaSuccess;
}

}  // extern "C"

// Words beyond those that the caller passed are read, and never used.
#define WORDS(W) W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, W l, W m, W n, W o, W p
#define FORWARD(name)                                 \
  extern "C" Word forward_##name(WORDS(Word)) asm(#name); \
  Word forward_##name(WORDS(Word)) { return call(#name, {WORDS()}); }

FORWARD(cudaGetLastError)
