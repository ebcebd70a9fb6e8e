#include "compiler/toolchain/cuda/toolchain.hpp"

#include <algorithm>
#include <deque>
#include <future>

#include "base/failure.hpp"
#include "compiler/toolchain/cuda/nvrtc.hpp"
#include "compiler/toolchain/disk_cache.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "runtime/cuda/driver.hpp"

namespace wootz::toolchain::cuda {
namespace {

// One unit for one chip.
struct Job {
  const std::string* source;
  int chip;
  Bytes* cubin;
  Bytes* ptx;  // Null if it is not wanted.

  Hash128 key(std::string_view product) const {
    std::string recipe = fmt::format("{}\n{}\n{}\n", product, headers_fingerprint(), Nvrtc::get().identity());
    for (const std::string& option : Nvrtc::options(chip)) recipe += option + '\n';
    return hash128(recipe + *source);
  }

  bool take_from(const DiskCache& cache) const {
    *cubin = cache.find(key("cubin")).value_or(Bytes());
    if (ptx != nullptr) *ptx = cache.find(key("ptx")).value_or(Bytes());
    return cubin->size() > 0 && (ptx == nullptr || ptx->size() > 0);
  }

  void run(const DiskCache& cache) const {
    const Nvrtc::Output output = Nvrtc::get().compile(*source, chip);
    cache.insert(key("cubin"), output.cubin);
    *cubin = Bytes::copy_of(output.cubin);
    if (ptx == nullptr) return;
    cache.insert(key("ptx"), output.ptx);
    *ptx = Bytes::copy_of(output.ptx);
  }
};

void require_recent(int chip) {
  if (chip < oldest_chip) {
    fail(Failure::Kind::device, "sm_{} is too old: Wootz needs sm_{} (Ampere) or later; use the device 'cpu'",
         chip, oldest_chip);
  }
}

void require_known(int chip, const Nvrtc& nvrtc) {
  require_recent(chip);
  if (std::ranges::count(nvrtc.chips(), chip) > 0) return;
  std::string known;
  for (const int other : nvrtc.chips()) {
    if (other >= oldest_chip) known += fmt::format("{}cuda:sm_{}", known.empty() ? "" : ", ", other);
  }
  fail("NVRTC {} does not know sm_{}; its targets are {}", runtime::cuda::version_text(nvrtc.version()), chip,
       known);
}

}  // namespace

int compilable_chip(int chip) {
  require_recent(chip);
  const std::vector<int>& known = Nvrtc::get().chips();
  const auto later = std::ranges::upper_bound(known, chip);
  return later == known.begin() ? chip : *std::prev(later);
}

Modules build_modules(const std::vector<std::string>& units, std::vector<int> chips,
                      const ToolchainOptions& options) {
  const Nvrtc& nvrtc = Nvrtc::get();
  std::ranges::sort(chips);
  chips.erase(std::unique(chips.begin(), chips.end()), chips.end());
  Modules modules;
  for (const int chip : chips) {
    require_known(chip, nvrtc);
    modules.code.push_back({chip, false, nvrtc.version(), std::vector<Bytes>(units.size())});
  }
  modules.code.push_back({chips.back(), true, nvrtc.version(), std::vector<Bytes>(units.size())});

  const DiskCache cache(options.cache_dir);
  std::vector<Job> jobs;
  for (size_t i = 0; i < chips.size(); ++i) {
    for (size_t unit = 0; unit < units.size(); ++unit) {
      const Job job = {&units[unit], chips[i], &modules.code[i].units[unit],
                       i + 1 == chips.size() ? &modules.code.back().units[unit] : nullptr};
      if (!job.take_from(cache)) jobs.push_back(job);
    }
  }

  std::deque<std::future<void>> running;
  for (size_t started = 0; modules.compiled_units < jobs.size(); running.pop_front()) {
    for (; started < jobs.size() && std::ssize(running) < runtime::usable_cpus(); ++started)
      running.push_back(std::async(std::launch::async, [&, started] { jobs[started].run(cache); }));
    running.front().get();
    ++modules.compiled_units;
    if (options.progress) options.progress(modules.compiled_units, jobs.size());
  }
  if (!jobs.empty()) cache.trim();
  return modules;
}

}  // namespace wootz::toolchain::cuda
