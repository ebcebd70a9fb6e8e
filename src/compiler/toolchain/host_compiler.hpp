#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/toolchain/process.hpp"
#include "runtime/cpu/target.hpp"

namespace wootz::toolchain {

// The C++ compiler that builds generated code, and how to call it. Finding it starts no process.
class HostCompiler {
 public:
  // `name` is a path or a program on PATH. If it is empty: WOOTZ_CXX, or else the newest clang++-N, clang++,
  // the zig of wootz[compiler] or g++. The error says how to get one.
  explicit HostCompiler(std::string name);
  // The same, but gives nothing if none is named and the machine has none.
  static std::optional<HostCompiler> find(std::string name);

  // Changes when the compiler is replaced or upgraded.
  const std::string& identity() const { return identity_; }

  // Without the names of files. Both refuse a target that this compiler cannot build for.
  Command compile_command(runtime::Target target) const;
  Command link_command(runtime::Target target) const;

 private:
  std::string path_;
  std::string identity_;
  bool is_clang_ = false;
};

// Throws the Error that says how to get one.
[[noreturn]] void report_missing_compiler();

// Throws an Error that quotes what the compiler or linker said.
[[noreturn]] void report_failure(const Command& command, const Outcome& outcome);

}  // namespace wootz::toolchain
