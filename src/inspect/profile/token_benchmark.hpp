#pragma once

#include "inspect/profile/hardware.hpp"
#include "language/engine/decoder.hpp"

namespace wootz::inspect {

// As llama-bench does, this times prefill and decode apart, each after `depth` tokens that are not timed. The
// counts are for each sequence. Every timed token goes through the model: none is guessed, or found in the
// cache.
struct TokenBenchmarkOptions {
  size_t prefill_tokens = 512;  // Either may be 0, to leave that part out.
  size_t decode_tokens = 64;
  size_t depth = 0;
  size_t sequences = 1;
  size_t runs = 3;

  size_t context() const { return depth + std::max(prefill_tokens, decode_tokens); }
};

struct TokenBenchmark {
  TokenBenchmarkOptions options;
  int threads = 0;
  // In tokens a second, summed over the sequences, of each run, in increasing order.
  std::vector<double> prefill_rates, decode_rates;
  double load_seconds = 0;           // It is for the caller to fill in.
  Hardware hardware;                 // So is this.
  uint64_t peak_resident_bytes = 0;  // Of the whole process so far.
};

// The tokens are made up, so it needs no tokenizer.
TokenBenchmark benchmark(language::Decoder& decoder, const TokenBenchmarkOptions& options);

// See docs/guides/language-models.md.
std::string describe(const TokenBenchmark& benchmark);
std::string describe_as_json(const TokenBenchmark& benchmark);

}  // namespace wootz::inspect
