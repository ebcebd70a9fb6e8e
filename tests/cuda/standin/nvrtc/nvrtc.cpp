// NVRTC's interface. Programs share nothing, so threads may compile at once.

#include <nvrtc.h>

#include <algorithm>
#include <stdexcept>

#include "image.hpp"
#include "nvrtc/host_compiler.hpp"

struct _nvrtcProgram {  // NOLINT: NVIDIA's name.
  standin::Sources sources;
  std::string log;
  std::string ptx;
  std::string cubin;
};

namespace standin {
namespace {

constexpr int major_version = 13;
constexpr int minor_version = 0;
constexpr int chips[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

struct Options {
  int chip = chips[0];
  bool wants_cubin = false;
  std::vector<std::string> host_flags = {"-std=c++20", "-ffp-contract=fast"};
};

Options parse(const std::vector<std::string>& words) {
  Options options;
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(word.find('=') + 1);
    if (name == "--gpu-architecture" || name == "-arch") {
      const int* chip = std::ranges::find_if(chips, [&](int known) {
        return value == "sm_" + std::to_string(known) || value == "compute_" + std::to_string(known);
      });
      if (chip == std::end(chips)) throw std::invalid_argument("invalid value for --gpu-architecture");
      options.chip = *chip;
      options.wants_cubin = value.starts_with("sm_");
    } else if (name == "--fmad" || name == "-fmad") {
      options.host_flags.emplace_back(value == "false" ? "-ffp-contract=off" : "-ffp-contract=fast");
    } else if (word.starts_with("-D")) {
      options.host_flags.push_back(word);
    } else if (word != "--std=c++20" && word != "-std=c++20" && word != "-default-device" &&
               word != "--device-as-default-execution-space" && word != "-lineinfo" &&
               word != "--generate-line-info" && word != "--no-cache" && name != "--ptxas-options" &&
               name != "--diag-suppress") {
      throw std::invalid_argument("the stand-in does not know the option " + word);
    }
  }
  options.host_flags.push_back("-D__CUDA_ARCH__=" + std::to_string(options.chip * 10));
  return options;
}

nvrtcResult compile(_nvrtcProgram& program, const Options& options) {
  const Compiled compiled = compile_for_host(program.sources, options.host_flags);
  program.log = compiled.log;
  if (compiled.library.empty()) return NVRTC_ERROR_COMPILATION;
  Image image{true, options.chip, major_version * 1000 + minor_version * 10, compiled.library};
  program.ptx = encode(image);
  image.is_ptx = false;
  program.cubin = options.wants_cubin ? encode(image) : "";
  return NVRTC_SUCCESS;
}

using Output = std::string _nvrtcProgram::*;

// Text counts its terminating zero.
size_t size_of(nvrtcProgram program, Output output) {
  return (program->*output).size() + (output == &_nvrtcProgram::cubin ? 0 : 1);
}

nvrtcResult get_size(nvrtcProgram program, Output output, size_t* size) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  if (size == nullptr) return NVRTC_ERROR_INVALID_INPUT;
  *size = size_of(program, output);
  return NVRTC_SUCCESS;
}

nvrtcResult get(nvrtcProgram program, Output output, char* bytes) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  if (bytes == nullptr) return NVRTC_ERROR_INVALID_INPUT;
  std::copy_n((program->*output).c_str(), size_of(program, output), bytes);
  return NVRTC_SUCCESS;
}

// STANDIN_REPLACE=OLD=>NEW makes this a faulty compiler, for tests of the tools that find such faults.
std::string with_planted_fault(std::string source) {
  const char* const setting = std::getenv("STANDIN_REPLACE");
  if (setting == nullptr) return source;
  const std::string_view rule = setting;
  const size_t arrow = rule.find("=>");
  const size_t place = source.find(rule.substr(0, arrow));
  return place == std::string::npos ? source : source.replace(place, arrow, rule.substr(arrow + 2));
}

}  // namespace
}  // namespace standin

using namespace standin;

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = major_version;
  *minor = minor_version;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
    case NVRTC_SUCCESS: return "NVRTC_SUCCESS";
    case NVRTC_ERROR_INVALID_INPUT: return "NVRTC_ERROR_INVALID_INPUT";
    case NVRTC_ERROR_INVALID_PROGRAM: return "NVRTC_ERROR_INVALID_PROGRAM";
    case NVRTC_ERROR_INVALID_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
    case NVRTC_ERROR_COMPILATION: return "NVRTC_ERROR_COMPILATION";
    case NVRTC_ERROR_INTERNAL_ERROR: return "NVRTC_ERROR_INTERNAL_ERROR";
    default: return "NVRTC_ERROR unknown";
  }
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(chips);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* supported) {
  std::ranges::copy(chips, supported);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int header_count,
                               const char* const* headers, const char* const* names) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  if (source == nullptr || header_count < 0) return NVRTC_ERROR_INVALID_INPUT;
  if (header_count > 0 && (headers == nullptr || names == nullptr)) return NVRTC_ERROR_INVALID_INPUT;
  *program = new _nvrtcProgram{{with_planted_fault(source)}};
  for (int i = 0; i < header_count; ++i) (*program)->sources.headers[names[i]] = headers[i];
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  if (program == nullptr || *program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char* const* options) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  try {
    return compile(*program, parse({options, options + option_count}));
  } catch (const std::invalid_argument& error) {
    program->log = error.what();
    return NVRTC_ERROR_INVALID_OPTION;
  } catch (const std::exception& error) {
    program->log = error.what();
    return NVRTC_ERROR_INTERNAL_ERROR;
  }
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return get_size(program, &_nvrtcProgram::log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return get(program, &_nvrtcProgram::log, log);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return get_size(program, &_nvrtcProgram::ptx, size);
}
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) { return get(program, &_nvrtcProgram::ptx, ptx); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return get_size(program, &_nvrtcProgram::cubin, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  return get(program, &_nvrtcProgram::cubin, cubin);
}
