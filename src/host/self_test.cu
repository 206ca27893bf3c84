#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

namespace {
namespace oxiptx {

// A float with so many bits of exponent and of fraction; or with no exponent, an integer.
struct Type {
  int bytes, exponent, fraction;
  bool is_signed;

  double decode(const unsigned char *element) const {
    uint64_t bits = 0;
    std::memcpy(&bits, element, bytes);
    const bool is_negative = is_signed && bits >> (8 * bytes - 1);
    if (exponent == 0) return is_negative ? -double((~bits & (~0ull >> (64 - 8 * bytes))) + 1) : double(bits);
    const int power = bits >> fraction & ((1 << exponent) - 1), bias = (1 << (exponent - 1)) - 1;
    const uint64_t one = 1ull << fraction, digits = (bits & (one - 1)) | (power ? one : 0);
    const double magnitude = std::ldexp(double(digits), std::max(power, 1) - bias - fraction);
    return bytes > 1 && power == 2 * bias + 1 ? NAN : is_negative ? -magnitude : magnitude;
  }
};

struct Sample {
  size_t index;
  double value;
};

struct TestArray {
  CUdeviceptr address = 0;
  std::vector<unsigned char> bytes;

  // The pattern is in hexadecimal, and repeats.
  CUresult fill(size_t size, const char *pattern) {
    const auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
    for (size_t at = 0, length = std::strlen(pattern); at < 2 * size; at += 2)
      bytes.push_back(static_cast<unsigned char>(16 * digit(pattern[at % length]) + digit(pattern[at % length + 1])));
    const CUresult status = cuMemAlloc(&address, size);
    return status != CUDA_SUCCESS ? status : cuMemcpyHtoD(address, bytes.data(), size);
  }

  void *pointer() const { return reinterpret_cast<void *>(address); }

  const char *compare(const char *name, Type type, double rtol, double atol, List<Sample> samples) {
    OXIPTX_TRY(cuMemcpyDtoH(bytes.data(), address, bytes.size()));
    for (const Sample &wanted : samples) {
      const double got = type.decode(&bytes[wanted.index * type.bytes]);
      if (std::fabs(got - wanted.value) <= atol + rtol * std::fabs(wanted.value)) continue;
      std::printf("%s[%zu] is %g, not %g\n", name, wanted.index, got, wanted.value);
      return "a result is wrong";
    }
    return nullptr;
  }
};

const char *test();

const char *test_on_first_device() {
  CUdevice device;
  CUcontext context;
  OXIPTX_TRY(cuInit(0));
  OXIPTX_TRY(cuDeviceGet(&device, 0));
  OXIPTX_TRY(cuDevicePrimaryCtxRetain(&context, device));
  OXIPTX_TRY(cuCtxSetCurrent(context));
  return test();
}

}  // namespace oxiptx
}  // namespace

int main() {
  const char *problem = oxiptx::test_on_first_device();
  std::printf("%s%s\n", problem ? "failed: " : "", problem ? problem : "passed");
  return problem != nullptr;
}
