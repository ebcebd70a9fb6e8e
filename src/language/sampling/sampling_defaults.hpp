#pragma once

#include "formats/gguf/metadata.hpp"
#include "language/sampling/sampler.hpp"
#include "wootz/generate_options.hpp"

namespace wootz::language {

// How a file asks to be sampled: its general.sampling.* keys, over the defaults of GenerateOptions.
class SamplingDefaults {
 public:
  explicit SamplingDefaults(const gguf::Metadata& metadata);

  // What the caller gives wins, and applies even if the file leaves its step out.
  Sampling with(const GenerateOptions& options) const;
  // A sentence that names the keys that cannot be followed, or empty.
  std::string notice() const;

 private:
  void read(const gguf::Metadata& metadata, std::string_view key);
  void read_steps(std::string_view names);

  Sampling sampling_;
  std::vector<std::string> complaints_;
};

}  // namespace wootz::language
