#pragma once

#include <string>
#include <vector>

namespace wootz::toolchain::cuda {

// NVIDIA's compiler, loaded on first use. Any thread may use it.
class Nvrtc {
 public:
  struct Output {
    std::string cubin;
    std::string ptx;  // With its final zero byte.
    std::string log;  // Has each kernel's registers and spills.
  };

  // Throws a Failure, with the remedy, if there is none.
  static const Nvrtc& get();

  int version() const { return version_; }  // 13000 for 13.0.
  // Changes whenever its output might.
  const std::string& identity() const { return identity_; }
  // Those that it compiles for, in rising order.
  const std::vector<int>& chips() const { return chips_; }

  static std::vector<std::string> options(int chip);
  // The source can include the embedded headers.
  Output compile(const std::string& source, int chip) const;

 private:
  using Program = struct OpaqueProgram*;

  Nvrtc();
  void check(int result) const;

  int version_ = 0;
  std::string identity_;
  std::vector<int> chips_;

  const char* (*error_text_)(int) = nullptr;
  int (*create_)(Program*, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  int (*destroy_)(Program*) = nullptr;
  int (*compile_)(Program, int, const char* const*) = nullptr;
  // How a program gives one of its texts.
  struct Getter {
    int (*size)(Program, size_t*) = nullptr;
    int (*text)(Program, char*) = nullptr;
  };
  Getter cubin_, ptx_, log_;
};

}  // namespace wootz::toolchain::cuda
