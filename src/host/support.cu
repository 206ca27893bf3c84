#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#define OXIPTX_TRY(call)                                             \
  do {                                                               \
    if (const char *problem = oxiptx::failure(call)) return problem; \
  } while (false)

namespace {
namespace oxiptx {

[[maybe_unused]] const char *failure(CUresult status) {
  if (status == CUDA_SUCCESS) return nullptr;
  const char *text = nullptr;
  cuGetErrorString(status, &text);
  return text ? text : "an unknown CUDA error";
}

[[maybe_unused]] int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

[[maybe_unused]] bool is_aligned(const void *array, uintptr_t bytes) {
  return array && reinterpret_cast<uintptr_t>(array) % bytes == 0;
}

// Loaded once, for every context.
struct Kernel {
  CUkernel kernel = nullptr;
  CUresult status;

  Kernel(const char *ptx, const char *entry) {
    CUlibrary library;
    status = cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (status == CUDA_SUCCESS) status = cuLibraryGetKernel(&kernel, library, entry);
  }

  CUresult function(CUfunction *function, int shared_bytes) const {
    const CUresult found = status != CUDA_SUCCESS ? status : cuKernelGetFunction(function, kernel);
    if (found != CUDA_SUCCESS) return found;
    return cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes);
  }
};

// Memory that lasts until the stream has run what was put into it meanwhile.
struct Scratch {
  CUstream stream;
  CUdeviceptr address = 0;

  [[maybe_unused]] CUresult allocate(int64_t bytes, bool is_cleared) {
    const CUresult status = cuMemAllocAsync(&address, bytes, stream);
    return status == CUDA_SUCCESS && is_cleared ? cuMemsetD8Async(address, 0, bytes, stream) : status;
  }

  ~Scratch() {
    if (address) cuMemFreeAsync(address, stream);
  }
};

[[maybe_unused]] CUresult count_sms(int *sms) {
  CUdevice device;
  const CUresult status = cuCtxGetDevice(&device);
  return status != CUDA_SUCCESS ? status : cuDeviceGetAttribute(sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
}

template <typename T> using List = std::initializer_list<T>;

// With corners, the map is for im2col, and its box is the channels and the pixels of one copy.
[[maybe_unused]] CUresult encode(CUtensorMap *map, CUtensorMapDataType type, CUtensorMapSwizzle swizzle, const void *array,
                       List<int64_t> dims, List<int64_t> strides, List<cuuint32_t> box, List<cuuint32_t> steps,
                       List<int> lower, List<int> upper) {
  cuuint64_t extents[5] = {}, bytes[5] = {};
  std::copy(dims.begin(), dims.end(), extents);
  std::copy(strides.begin(), strides.end(), bytes);
  void *address = const_cast<void *>(array);
  const auto rank = static_cast<cuuint32_t>(dims.size());
  const auto flat = CU_TENSOR_MAP_INTERLEAVE_NONE;
  const auto promotion = CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  const auto zeros = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  if (lower.size() == 0)
    return cuTensorMapEncodeTiled(map, type, rank, address, extents, bytes, box.begin(), steps.begin(), flat, swizzle,
                                  promotion, zeros);
  return cuTensorMapEncodeIm2col(map, type, rank, address, extents, bytes, lower.begin(), upper.begin(), box.begin()[0],
                                 box.begin()[1], steps.begin(), flat, swizzle, promotion, zeros);
}

}  // namespace oxiptx
}  // namespace
