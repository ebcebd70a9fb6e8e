#include "runtime/cpu/library.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/failure.hpp"

namespace wootz::runtime {
namespace {

Descriptor executable_memory_file(const Bytes& content) {
  constexpr unsigned executable = 0x10;  // MFD_EXEC, which Linux before 6.3 neither needs nor accepts.
  Descriptor file(memfd_create("wootz", MFD_CLOEXEC | executable));
  if (!file && errno == EINVAL) file = Descriptor(memfd_create("wootz", MFD_CLOEXEC));
  if (!file || !file.write(content.data(), content.size())) {
    fail(Failure::Kind::system, "cannot load the model's code into memory: {}",
         std::generic_category().message(errno));
  }
  return file;
}

// Not /proc/self, which a debugger would take to mean itself.
std::string descriptor_folder() {
  std::array<char, 32> process = {};
  if (readlink("/proc/self", process.data(), process.size() - 1) <= 0) {
    fail(Failure::Kind::system, "cannot load the model's code: /proc is not mounted");
  }
  return fmt::format("/proc/{}/fd/", process.data());
}

// dlopen returns the library that it already has under a path, and one may have outlived its descriptor.
std::string unused_path(const Descriptor& file) {
  for (std::string folder = descriptor_folder();; folder += "./") {
    std::string path = folder + std::to_string(file.number());
    void* loaded = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (loaded == nullptr) return path;
    dlclose(loaded);
  }
}

}  // namespace

Library::Library(const Bytes& shared_object) : file_(executable_memory_file(shared_object)) {
  void* handle = dlopen(unused_path(file_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail(Failure::Kind::system, "cannot load the model's code: {}", escaped(dlerror()));
  handle_.reset(handle, dlclose);
}

abi::Kernel Library::kernel(const std::string& symbol) const {
  void* address = dlsym(handle_.get(), symbol.c_str());
  if (address == nullptr) fail("the model's code has no kernel '{}'; compile it again", escaped(symbol));
  return reinterpret_cast<abi::Kernel>(address);
}

}  // namespace wootz::runtime
