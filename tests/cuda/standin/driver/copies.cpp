// Copies and fills. All host memory is pageable, and each call is as asynchronous as its documentation
// allows.

#include <cstring>

#include "driver/machine.hpp"
#include "driver/stream.hpp"

namespace standin {
namespace {

// It is checked when the work is submitted, and again when it runs: a graph can outlive an allocation.
class DeviceRange {
 public:
  DeviceRange(CUdeviceptr start, size_t bytes) : start_(start), bytes_(bytes) {
    check(CUDA_ERROR_INVALID_VALUE);
  }

  void* data() const {
    check(CUDA_ERROR_ILLEGAL_ADDRESS);
    return reinterpret_cast<void*>(start_);
  }

 private:
  void check(CUresult otherwise) const {
    require(bytes_ == 0 || memory_->holds(start_, bytes_), otherwise,
            "{} bytes at {:#x} are not within an allocation of this device", bytes_, start_);
  }

  const Memory* memory_ = &current_context().memory;
  CUdeviceptr start_;
  size_t bytes_;
};

void require_host(const void* start, size_t bytes) {
  require(bytes == 0 ||
              (start != nullptr && !current_context().memory.holds(reinterpret_cast<CUdeviceptr>(start), 1)),
          CUDA_ERROR_INVALID_VALUE, "{} is not host memory", start);
}

void copy_to_device(CUdeviceptr to, const void* from, size_t bytes, Stream& stream) {
  const DeviceRange range(to, bytes);
  require_host(from, bytes);
  if (stream.capture) {
    // A graph keeps the address, and reads from it at every launch.
    stream.submit([=] { std::memcpy(range.data(), from, bytes); });
  } else {
    stream.submit([range, staged = std::string(static_cast<const char*>(from), bytes)] {
      std::memcpy(range.data(), staged.data(), staged.size());
    });
  }
  ++counts().copies_to_device;
  counts().bytes_to_device += bytes;
}

void copy_to_host(void* to, CUdeviceptr from, size_t bytes, Stream& stream) {
  const DeviceRange range(from, bytes);
  require_host(to, bytes);
  stream.submit([=] { std::memcpy(to, range.data(), bytes); });
  ++counts().copies_to_host;
  counts().bytes_to_host += bytes;
}

Stream& finished_legacy_stream() {
  forbid_during_captures("a synchronous copy");
  Stream& stream = stream_of(CU_STREAM_LEGACY);
  stream.submit([] {});
  stream.finish();
  ++counts().synchronisations;
  return stream;
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return call([&] { copy_to_device(to, from, bytes, stream_of(stream)); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call([&] { copy_to_host(to, from, bytes, stream_of(stream)); });
}

// It returns once the bytes are staged, which may be before they arrive.
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return call([&] { copy_to_device(to, from, bytes, finished_legacy_stream()); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return call([&] {
    Stream& stream = finished_legacy_stream();
    copy_to_host(to, from, bytes, stream);
    stream.finish();
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call([&] {
    const DeviceRange target(to, bytes);
    const DeviceRange source(from, bytes);
    require(to + bytes <= from || from + bytes <= to, CUDA_ERROR_INVALID_VALUE, "the ranges overlap");
    stream_of(stream).submit([=] { std::memcpy(target.data(), source.data(), bytes); });
    ++counts().copies_on_device;
    counts().bytes_on_device += bytes;
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return call([&] {
    const DeviceRange range(to, bytes);
    stream_of(stream).submit([=] { std::memset(range.data(), value, bytes); });
    ++counts().memsets;
  });
}
