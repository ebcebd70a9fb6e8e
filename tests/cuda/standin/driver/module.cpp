#include "driver/module.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "driver/stream.hpp"
#include "image.hpp"

namespace standin {
namespace {

struct Module {
  Context* context;
  void* library;
  std::map<std::string, CUfunction> functions;
};

auto& modules() { return immortal<Handles<CUmodule, Module>>(); }
auto& functions() { return immortal<Handles<CUfunction, Function>>(); }

void require_compatible(const Image& image) {
  const int64_t chip = machine().chip;
  const int64_t driver = machine().driver_version;
  if (image.is_ptx) {
    require(image.toolkit_version <= driver, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            "the PTX is newer than the driver");
    require(image.chip <= chip, CUDA_ERROR_INVALID_PTX, "PTX for compute_{} cannot run on sm_{}", image.chip,
            chip);
  } else {
    require(image.toolkit_version / 1000 <= driver / 1000, CUDA_ERROR_INVALID_IMAGE,
            "the cubin is of a later major version than the driver");
    require(image.chip / 10 == chip / 10 && image.chip <= chip, CUDA_ERROR_NO_BINARY_FOR_GPU,
            "a cubin for sm_{} cannot run on sm_{}", image.chip, chip);
  }
}

void* load_library(const std::string& bytes) {
  // The loader knows libraries by their paths, so none may come twice.
  static int serial = 0;
  const char* folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/standin-{}-XXXXXX", folder != nullptr ? folder : "/tmp", ++serial);
  const int file = mkstemp(path.data());
  require(file >= 0, CUDA_ERROR_OUT_OF_MEMORY, "cannot create {}", path);
  const bool written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  close(file);
  void* library = written ? dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  unlink(path.c_str());
  if (library == nullptr)
    throw Failure{CUDA_ERROR_INVALID_IMAGE, written ? dlerror() : "cannot write " + path};
  return library;
}

Module& module_of(CUmodule handle) {
  Module& loaded = *modules().at(handle);
  require_current(*loaded.context);
  return loaded;
}

}  // namespace

const std::shared_ptr<Function>& function_of(CUfunction handle) {
  require_current(*functions().at(handle)->context);
  return functions().at(handle);
}

}  // namespace standin

using namespace standin;

CUresult cuModuleLoadData(CUmodule* handle, const void* bytes) {
  return call([&] {
    Context& context = current_context();
    require(bytes != nullptr, CUDA_ERROR_INVALID_VALUE, "the image is null");
    const std::optional<Image> image = decode(static_cast<const char*>(bytes));
    require(image.has_value(), CUDA_ERROR_INVALID_IMAGE, "the image is not from the stand-in's NVRTC");
    require_compatible(*image);
    *handle = modules().add(std::make_shared<Module>(Module{&context, load_library(image->library)}));
    ++counts().modules_loaded;
  });
}

// Nothing promises that this waits for the module's kernels, so any that are still queued will fault.
CUresult cuModuleUnload(CUmodule handle) {
  return call([&] {
    forbid_during_captures("unloading a module");
    const Module& loaded = module_of(handle);
    for (const auto& [name, function] : loaded.functions) {
      functions().at(function)->kernel = nullptr;
      functions().remove(function);
    }
    dlclose(loaded.library);
    modules().remove(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return call([&] {
    Module& loaded = module_of(handle);
    if (!loaded.functions.contains(name)) {
      const auto* kernel =
          static_cast<const Kernel*>(dlsym(loaded.library, fmt::format("standin_kernel_{}", name).c_str()));
      require(kernel != nullptr, CUDA_ERROR_NOT_FOUND, "the module has no extern \"C\" kernel {}", name);
      loaded.functions[name] =
          functions().add(std::make_shared<Function>(Function{loaded.context, name, kernel}));
    }
    *function = loaded.functions[name];
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return call([&] {
    Function& function = *function_of(handle);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE,
            "the stand-in does not know this attribute");
    require(value >= 0 && static_cast<size_t>(value) <= max_shared_bytes(), CUDA_ERROR_INVALID_VALUE,
            "{} bytes of shared memory exceed this chip's {}", value, max_shared_bytes());
    function.opted_in_shared_bytes = value;
  });
}
