#include "language/sampling/sampling_defaults.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/split.hpp"

namespace wootz::language {
namespace {

using Step = Sampling::Step;

constexpr std::string_view prefix = "general.sampling.";

// As llama.cpp calls them, in lower case and without '-' and '_'.
constexpr std::pair<std::string_view, Step> step_names[] = {{"penalties", Step::repeat_penalty},
                                                            {"temperature", Step::temperature},
                                                            {"temp", Step::temperature},
                                                            {"topk", Step::top_k},
                                                            {"topp", Step::top_p},
                                                            {"nucleus", Step::top_p},
                                                            {"minp", Step::min_p},
                                                            {"xtc", Step::xtc}};
// These steps do nothing until they are given a setting, and no key gives one.
constexpr std::string_view idle_steps[] = {"dry", "topnsigma", "typp", "typ"};

}  // namespace

SamplingDefaults::SamplingDefaults(const gguf::Metadata& metadata) {
  const GenerateOptions usual;
  sampling_ = {.repeat_penalty = usual.repeat_penalty,
               .temperature = usual.temperature,
               .top_k = usual.top_k,
               .top_p = usual.top_p,
               .min_p = usual.min_p};
  for (const std::string_view key : metadata.keys_under(prefix)) {
    try {
      read(metadata, key);
    } catch (const Error& error) {
      complaints_.emplace_back(error.what());
    }
  }
  if (sampling_.xtc_threshold > 0.5) sampling_.xtc_probability = 0;  // No two tokens are that likely.
  if (sampling_.mirostat != 0) sampling_.steps = {Step::temperature};
  // So that a caller who reads the settings, and gives them back, changes nothing.
  const auto lacks = [&](Step step) { return std::ranges::count(sampling_.steps, step) == 0; };
  const Sampling off;
  if (lacks(Step::repeat_penalty)) sampling_.repeat_penalty = off.repeat_penalty;
  if (lacks(Step::temperature)) sampling_.temperature = off.temperature;
  if (lacks(Step::top_k)) sampling_.top_k = off.top_k;
  if (lacks(Step::top_p)) sampling_.top_p = off.top_p;
  if (lacks(Step::min_p)) sampling_.min_p = off.min_p;
}

// As in llama.cpp, a value past the end of its range means that end.
void SamplingDefaults::read(const gguf::Metadata& metadata, std::string_view key) {
  const auto number = [&](double least = -HUGE_VAL, double most = HUGE_VAL) {
    const double value = metadata.real(key);
    require(std::isfinite(value), "{} is {}", key, value);
    return std::clamp(value, least, most);
  };
  const std::string_view name = key.substr(prefix.size());
  if (name == "temp") {
    sampling_.temperature = number(0);
  } else if (name == "top_k") {
    sampling_.top_k = static_cast<int64_t>(number(0, INT32_MAX));
  } else if (name == "top_p") {
    sampling_.top_p = number(0, 1);
  } else if (name == "min_p") {
    sampling_.min_p = number(0, 1);
  } else if (name == "penalty_repeat") {
    require(number() > 0, "{} is {}, and must be above 0", key, number());
    sampling_.repeat_penalty = number();
  } else if (name == "penalty_last_n") {
    sampling_.repeat_window = static_cast<int64_t>(number(0, INT32_MAX));
  } else if (name == "xtc_probability") {
    sampling_.xtc_probability = number(0, 1);
  } else if (name == "xtc_threshold") {
    sampling_.xtc_threshold = number();
  } else if (name == "mirostat") {
    require(number() == 0 || number() == 1 || number() == 2, "{} is {}, and must be 0, 1 or 2", key,
            number());
    sampling_.mirostat = static_cast<int>(number());
  } else if (name == "mirostat_tau") {
    sampling_.mirostat_tau = number(-1e6, 1e6);
  } else if (name == "mirostat_eta") {
    sampling_.mirostat_eta = number(-1e6, 1e6);
  } else if (name == "sequence") {
    read_steps(metadata.text(key));
  } else {
    fail("the key '{}' is unknown", escaped(key));
  }
}

void SamplingDefaults::read_steps(std::string_view names) {
  if (names.empty()) return;
  std::vector<Step> steps;
  for (const std::string_view written : split_words(names, ';')) {
    std::string name;
    for (const char c : written)
      if (c != '-' && c != '_') name += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    if (std::ranges::count(idle_steps, name) > 0) continue;
    const auto* found = std::ranges::find(step_names, name, [](const auto& entry) { return entry.first; });
    require(found != std::end(step_names), "{}sequence has the unknown step '{}'", prefix,
            escaped(written.substr(0, 80)));
    require(std::ranges::count(steps, found->second) == 0, "{}sequence has the step '{}' twice", prefix,
            name);
    steps.push_back(found->second);
  }
  sampling_.steps = steps;
}

Sampling SamplingDefaults::with(const GenerateOptions& options) const {
  Sampling sampling = sampling_;
  std::vector<Step>& steps = sampling.steps;
  const auto take = [&](auto given, auto& value, Step step) {
    if (!given.is_given()) return;
    value = given;
    if (std::ranges::count(steps, step) == 0)
      steps.insert(step == Step::repeat_penalty ? steps.begin() : steps.end(), step);
  };
  take(options.repeat_penalty, sampling.repeat_penalty, Step::repeat_penalty);
  take(options.temperature, sampling.temperature, Step::temperature);
  take(options.top_k, sampling.top_k, Step::top_k);
  take(options.top_p, sampling.top_p, Step::top_p);
  take(options.min_p, sampling.min_p, Step::min_p);
  sampling.logit_bias = options.logit_bias;
  sampling.presence_penalty = options.presence_penalty;
  sampling.frequency_penalty = options.frequency_penalty;
  // A caller who asks for greedy decoding gets it, whatever the file's other settings.
  if ((options.temperature.is_given() && options.temperature == 0) ||
      (options.top_k.is_given() && options.top_k == 1))
    sampling.xtc_probability = 0;
  sampling.seed = options.seed ? *options.seed : std::random_device()();
  return sampling;
}

std::string SamplingDefaults::notice() const {
  std::string text;
  for (const std::string& complaint : complaints_)
    text += (text.empty() ? "some of the file's sampling keys are not followed: " : "; ") + complaint;
  return text;
}

}  // namespace wootz::language
