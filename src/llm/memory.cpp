#include "llm/memory.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "base/control_groups.hpp"
#include "base/error.hpp"

namespace wootz::llm {
namespace {

uint64_t of_machine() {
  uint64_t bytes = 0;
  std::ifstream info("/proc/meminfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("MemAvailable:") || line.starts_with("SwapFree:"))
      bytes += std::stoull(line.substr(line.find(':') + 1)) * 1024;
  }
  return bytes > 0 ? bytes : UINT64_MAX;
}

uint64_t of_control_groups() {
  uint64_t least = UINT64_MAX;
  std::ifstream membership(control_group_membership);
  for_each_control_group("memory", membership, control_group_root, [&](const std::string& folder) {
    for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {  // Of version 2, and of version 1.
      if (uint64_t limit = 0; std::ifstream(folder + name) >> limit) least = std::min(least, limit);
    }
  });
  return least;
}

double gigabytes(uint64_t bytes) { return static_cast<double>(bytes) / 1e9; }

}  // namespace

uint64_t available_memory() {
  rlimit data = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_DATA, &data);
  return std::min({of_machine(), of_control_groups(), uint64_t{data.rlim_cur}});
}

void require_memory(uint64_t weight_bytes, uint64_t cache_bytes, uint64_t available, int64_t context) {
  require(weight_bytes <= available,
          "the model needs {:.2f} GB of memory, and {:.2f} GB is available; get a smaller quantisation of it",
          gigabytes(weight_bytes), gigabytes(available));
  require(cache_bytes <= available - weight_bytes,
          "the model needs {:.2f} GB of memory and a context of {} tokens {:.2f} GB more, but {:.2f} GB is "
          "available; choose a shorter context",
          gigabytes(weight_bytes), context, gigabytes(cache_bytes), gigabytes(available));
}

}  // namespace wootz::llm
