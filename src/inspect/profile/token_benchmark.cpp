#include "inspect/profile/token_benchmark.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <random>

#include "base/error.hpp"
#include "runtime/cpu/thread_count.hpp"

namespace wootz::inspect {
namespace {

class Timer {
 public:
  Timer(language::Decoder& decoder, const TokenBenchmarkOptions& options)
      : decoder_(decoder), depth_(options.depth), tokens_(options.context()), logits_(decoder.vocabulary()) {
    std::minstd_rand random;
    for (int32_t& token : tokens_) token = static_cast<int32_t>(random() % decoder.vocabulary());
  }

  // Takes `count` tokens, `stride` at a time, and asks what greedy sampling would after the last of each.
  double tokens_per_second(size_t count, size_t stride) {
    using Clock = std::chrono::steady_clock;
    decoder_.fill(std::span(tokens_).first(depth_));
    const Clock::time_point start = Clock::now();
    for (size_t done = stride; done <= count; done += stride) {
      const std::span<const int32_t> tokens = std::span(tokens_).first(depth_ + done);
      if (decoder_.has_device_argmax()) {
        decoder_.predict_argmax(tokens);
      } else {
        decoder_.predict(tokens, logits_);
      }
    }
    return static_cast<double>(count) / std::chrono::duration<double>(Clock::now() - start).count();
  }

  std::vector<double> rates(size_t count, size_t stride, size_t runs) {
    if (count == 0) return {};
    const size_t warm_up = std::min<size_t>(count, 2);
    tokens_per_second(warm_up, std::min(stride, warm_up));
    std::vector<double> rates(runs);
    for (double& rate : rates) rate = tokens_per_second(count, stride);
    std::ranges::sort(rates);
    return rates;
  }

 private:
  language::Decoder& decoder_;
  size_t depth_;
  std::vector<int32_t> tokens_;
  std::vector<float> logits_;
};

uint64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoull(line.substr(line.find(':') + 1)) * 1024;
  }
  // Second best, since it counts what the process had before exec.
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
}

double median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

std::string rate_line(std::string_view name, size_t tokens, const std::vector<double>& rates) {
  if (rates.empty()) return "";
  return fmt::format("{:<9}{:.1f} tokens/s over {} tokens (median of {}; {:.1f} to {:.1f})\n", name,
                     median(rates), tokens, rates.size(), rates.front(), rates.back());
}

std::string rate_json(const std::vector<double>& rates) {
  return rates.empty() ? "null" : fmt::format("{}", median(rates));
}

}  // namespace

TokenBenchmark benchmark(language::Decoder& decoder, const TokenBenchmarkOptions& options) {
  require(options.context() <= decoder.context(),
          "the benchmark needs a context of {} tokens, and the model has {}; time fewer", options.context(),
          decoder.context());
  Timer timer(decoder, options);
  return {.options = options,
          .threads = runtime::thread_count(),
          .prefill_rates = timer.rates(options.prefill_tokens, options.prefill_tokens, options.runs),
          .decode_rates = timer.rates(options.decode_tokens, 1, options.runs),
          .peak_resident_bytes = peak_resident_bytes()};
}

std::string describe(const TokenBenchmark& benchmark) {
  return rate_line("prefill", benchmark.options.prefill_tokens, benchmark.prefill_rates) +
         rate_line("decode", benchmark.options.decode_tokens, benchmark.decode_rates) +
         benchmark.hardware.line() +
         fmt::format(
             "depth    {} tokens\nthreads  {}\nload     {:.2f} s\nmemory   {} MiB resident at the peak\n",
             benchmark.options.depth, benchmark.threads, benchmark.load_seconds,
             benchmark.peak_resident_bytes >> 20);
}

std::string describe_as_json(const TokenBenchmark& benchmark) {
  const auto& [prefill_tokens, decode_tokens, depth, runs] = benchmark.options;
  return fmt::format(R"({{
  "prefill_tokens_per_s": {},
  "decode_tokens_per_s": {},
  "prefill_tokens": {},
  "decode_tokens": {},
  "depth": {},
  "runs": {},
  "device": "{}",
  "threads": {},
  "load_s": {},
  "peak_resident_bytes": {}
}}
)",
                     rate_json(benchmark.prefill_rates), rate_json(benchmark.decode_rates), prefill_tokens,
                     decode_tokens, depth, runs, benchmark.hardware.device, benchmark.threads,
                     benchmark.load_seconds, benchmark.peak_resident_bytes);
}

}  // namespace wootz::inspect
