#pragma once

#include <optional>
#include <span>

#include "runtime/cpu/library.hpp"
#include "runtime/device_request.hpp"
#include "runtime/program.hpp"

namespace wootz::runtime {

namespace cuda {
class Model;
}

// Every kernel of a program for one target, linked into this process from source that Wootz emitted.
struct LinkedCode {
  Target target = Target::x86_64;
  std::span<const abi::Kernel> kernels;

  // A program for such code holds none itself, and says which it needs as ELF gives a symbol's version.
  static std::string symbol_suffix(std::string_view fingerprint) { return '@' + std::string(fingerprint); }
};

// A program with its code loaded. It never changes, so any number of contexts and threads may share it.
class Model {
 public:
  // Loads the code for `target`, or else the fastest that this CPU runs. Throws Error when there is none.
  explicit Model(Program program, std::optional<Target> target = {});
  // The same, and gives a GPU as many of the steps as the request allows.
  Model(Program program, const DeviceRequest& request);
  // Loads no code, and takes the fastest of `code`. Throws Error when the program is for other kernels.
  Model(Program program, std::string_view fingerprint, std::span<const LinkedCode> code);

  // Of the code in use. A model without kernels has none.
  std::optional<Target> target() const { return target_; }

  // Null if no GPU was asked for, or if `auto` has fallen back. Then notice() says why, as a sentence.
  const cuda::Model* gpu() const { return gpu_.get(); }
  const std::string& notice() const { return notice_; }

  const Program& program() const { return program_; }
  abi::Kernel kernel(uint32_t index) const { return kernels_[index]; }

 private:
  Program program_;
  std::optional<Target> target_;
  std::optional<Library> library_;  // A model that only passes values through has no kernels.
  std::vector<abi::Kernel> kernels_;
  std::shared_ptr<const cuda::Model> gpu_;
  std::string notice_;
};

}  // namespace wootz::runtime
