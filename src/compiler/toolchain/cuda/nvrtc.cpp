#include "compiler/toolchain/cuda/nvrtc.hpp"

#include <sys/stat.h>

#include <memory>

#include "base/failure.hpp"
#include "compiler/toolchain/embedded.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/shared_library.hpp"

namespace wootz::toolchain::cuda {
namespace {

constexpr int first_with_cache = 12090;

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

// The latest, unless a driver in use could not run its code and there is an earlier one.
runtime::cuda::SharedLibrary find_library() {
  constexpr const char* names[] = {"libnvrtc.so.13", "libnvrtc.so.12"};
  const auto first_of = [](std::span<const char* const> wanted) {
    return runtime::cuda::SharedLibrary(
        wanted, "NVRTC, which compiles for GPUs,",
        "install the CUDA toolkit or `pip install nvidia-cuda-nvrtc`, or set CUDA_HOME");
  };
  if (runtime::cuda::started_driver_version() / 1000 != 12) return first_of(names);
  try {
    return first_of(std::span(names).subspan(1));
  } catch (const Failure&) {
    return first_of(names);
  }
}

}  // namespace

const Nvrtc& Nvrtc::get() {
  static const Nvrtc nvrtc;
  return nvrtc;
}

Nvrtc::Nvrtc() {
  const runtime::cuda::SharedLibrary library = find_library();
  library.bind(error_text_, "nvrtcGetErrorString");
  library.bind(create_, "nvrtcCreateProgram");
  library.bind(destroy_, "nvrtcDestroyProgram");
  library.bind(compile_, "nvrtcCompileProgram");
  library.bind(cubin_.size, "nvrtcGetCUBINSize");
  library.bind(cubin_.text, "nvrtcGetCUBIN");
  library.bind(ptx_.size, "nvrtcGetPTXSize");
  library.bind(ptx_.text, "nvrtcGetPTX");
  library.bind(log_.size, "nvrtcGetProgramLogSize");
  library.bind(log_.text, "nvrtcGetProgramLog");

  int (*get_version)(int*, int*) = nullptr;
  int (*count_chips)(int*) = nullptr;
  int (*list_chips)(int*) = nullptr;
  library.bind(get_version, "nvrtcVersion");
  library.bind(count_chips, "nvrtcGetNumSupportedArchs");
  library.bind(list_chips, "nvrtcGetSupportedArchs");
  int major = 0;
  int minor = 0;
  int count = 0;
  check(get_version(&major, &minor));
  check(count_chips(&count));
  chips_.resize(count);
  check(list_chips(chips_.data()));
  version_ = 1000 * major + 10 * minor;
  library.load_neighbour(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));

  struct stat file{};
  stat(library.path().c_str(), &file);
  identity_ = fmt::format("{} {} {} {}.{}", version_, library.path(), file.st_size, file.st_mtim.tv_sec,
                          file.st_mtim.tv_nsec);
}

void Nvrtc::check(int result) const {
  if (result != 0) fail(Failure::Kind::device, "NVRTC failed: {}", error_text_(result));
}

std::vector<std::string> Nvrtc::options(int chip) {
  return {fmt::format("--gpu-architecture=sm_{}", chip), "--std=c++20", "-default-device",
          "--ptxas-options=-v"};
}

Nvrtc::Output Nvrtc::compile(const std::string& source, int chip) const {
  std::vector<std::string> names;
  std::vector<std::string> headers;
  for (const auto& [path, text] : embedded_headers()) {
    if (path.starts_with("compiler/cpu/kernels/")) continue;
    names.emplace_back(path);
    headers.emplace_back(text);
  }
  Program program = nullptr;
  check(create_(&program, source.c_str(), "kernels.cu", static_cast<int>(names.size()),
                pointers_to(headers).data(), pointers_to(names).data()));
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, destroy_);
  const auto read = [&](const Getter& getter) {
    size_t size = 0;
    check(getter.size(program, &size));
    std::string text(size, '\0');
    check(getter.text(program, text.data()));
    return text;
  };

  std::vector<std::string> flags = options(chip);
  // Its own cache starts the driver, which spoils the process for children of fork, and a hit has no log.
  if (version_ >= first_with_cache) flags.emplace_back("--no-cache");
  const int result = compile_(program, static_cast<int>(flags.size()), pointers_to(flags).data());
  std::string log = read(log_);
  if (log.ends_with('\0')) log.pop_back();
  if (result != 0) {
    constexpr size_t longest = 4000;
    fail(Failure::Kind::internal,
         "NVRTC could not compile the generated code for sm_{} ({}); please report it:\n{}", chip,
         error_text_(result), log.substr(0, longest));
  }
  return {read(cubin_), read(ptx_), std::move(log)};
}

}  // namespace wootz::toolchain::cuda
