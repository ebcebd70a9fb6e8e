#include "driver/call.hpp"

#include <mutex>
#include <set>

namespace standin {
namespace {

thread_local CUresult last_result = CUDA_SUCCESS;
thread_local const char* last_reason = "no error";

#define NAMED(result) {result, #result}
constexpr std::pair<CUresult, const char*> names[] = {
    NAMED(CUDA_SUCCESS),
    NAMED(CUDA_ERROR_INVALID_VALUE),
    NAMED(CUDA_ERROR_OUT_OF_MEMORY),
    NAMED(CUDA_ERROR_NOT_INITIALIZED),
    NAMED(CUDA_ERROR_NO_DEVICE),
    NAMED(CUDA_ERROR_INVALID_DEVICE),
    NAMED(CUDA_ERROR_INVALID_IMAGE),
    NAMED(CUDA_ERROR_INVALID_CONTEXT),
    NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU),
    NAMED(CUDA_ERROR_INVALID_PTX),
    NAMED(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
    NAMED(CUDA_ERROR_INVALID_HANDLE),
    NAMED(CUDA_ERROR_ILLEGAL_STATE),
    NAMED(CUDA_ERROR_NOT_FOUND),
    NAMED(CUDA_ERROR_NOT_READY),
    NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),
    NAMED(CUDA_ERROR_CONTEXT_IS_DESTROYED),
    NAMED(CUDA_ERROR_MISALIGNED_ADDRESS),
    NAMED(CUDA_ERROR_LAUNCH_FAILED),
    NAMED(CUDA_ERROR_NOT_SUPPORTED),
    NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
    NAMED(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
    NAMED(CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
    NAMED(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT),
    NAMED(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD),
    NAMED(CUDA_ERROR_CAPTURED_EVENT),
};
#undef NAMED

}  // namespace

CUresult call(const std::function<void()>& body) {
  const std::lock_guard lock(immortal<std::mutex>());
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    // Callers may keep an error's text for ever.
    last_reason = immortal<std::set<std::string>>().insert(failure.reason).first->c_str();
    return last_result = failure.result;
  }
}

}  // namespace standin

using namespace standin;

CUresult cuGetErrorName(CUresult error, const char** text) {
  *text = nullptr;
  for (const auto& [result, name] : names) {
    if (result == error) *text = name;
  }
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  if (error != last_result) return cuGetErrorName(error, text);
  *text = last_reason;
  return CUDA_SUCCESS;
}
