#include "tools/serve/metrics.hpp"

#include <fmt/format.h>

namespace wootz::serve {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP wootz_{0} {2}\n# TYPE wootz_{0} {1}\n", name, type, help);
}

}  // namespace

void Histogram::observe(double seconds) {
  for (size_t i = 0; i < bounds.size(); ++i) within_[i] += seconds <= bounds[i];
  ++count_;
  sum_ += seconds;
}

std::string Histogram::text(std::string_view name, std::string_view help) const {
  std::string text = heading(name, "histogram", help);
  for (size_t i = 0; i < bounds.size(); ++i)
    text += fmt::format("wootz_{}_bucket{{le=\"{}\"}} {}\n", name, bounds[i], within_[i]);
  return text + fmt::format("wootz_{0}_bucket{{le=\"+Inf\"}} {1}\nwootz_{0}_sum {2}\nwootz_{0}_count {1}\n",
                            name, count_, sum_);
}

void ModelMetrics::add_totals(const language::EngineMetrics& other) {
  engine.steps += other.steps;
  engine.computed_tokens += other.computed_tokens;
  engine.prompt_tokens += other.prompt_tokens;
  engine.cached_tokens += other.cached_tokens;
  engine.completion_tokens += other.completion_tokens;
  engine.drafted_tokens += other.drafted_tokens;
  engine.accepted_tokens += other.accepted_tokens;
  engine.pauses += other.pauses;
}

void ModelMetrics::add_loaded(const language::EngineMetrics& other) {
  add_totals(other);
  engine.running += other.running;
  engine.waiting += other.waiting;
  engine.cache.used += other.cache.used;
  engine.cache.capacity += other.cache.capacity;
}

std::string ServerMetrics::text(const ModelMetrics& models, size_t open_requests) const {
  const language::EngineMetrics& engine = models.engine;
  const std::tuple<std::string_view, size_t, std::string_view> numbers[] = {
      {"requests_open", open_requests, "Requests for replies that are running or queued."},
      {"requests_abandoned_total", abandoned, "Requests whose client went away."},
      {"requests_failed_total", failed, "Requests that ended with an error of the server's."},
      {"sequences_running", engine.running, "Sequences that have a place in the cache."},
      {"sequences_waiting", engine.waiting, "Sequences that wait for one."},
      {"sequences_paused_total", engine.pauses, "Times that a sequence gave up its place."},
      {"cache_used_tokens", engine.cache.used, "Room in the KV cache that running sequences take."},
      {"cache_capacity_tokens", engine.cache.capacity, "All room in the KV cache."},
      {"steps_total", engine.steps, "Steps of the model."},
      {"computed_tokens_total", engine.computed_tokens, "Tokens that went through the model."},
      {"prompt_tokens_total", engine.prompt_tokens, "Tokens of prompts."},
      {"cached_tokens_total", engine.cached_tokens, "Tokens of prompts that the cache held."},
      {"completion_tokens_total", engine.completion_tokens, "Tokens generated."},
      {"drafted_tokens_total", engine.drafted_tokens, "Tokens guessed ahead."},
      {"accepted_tokens_total", engine.accepted_tokens, "Guesses that were right."},
      {"models_loaded", models.loaded, "The current model, and replaced ones that are not yet unloaded."},
      {"reloads_total", models.reloads, "Times that the model was replaced."},
      {"reloads_failed_total", models.failed_reloads, "Reloads that failed, and left the old model."},
      {"last_reload_failed", models.has_last_reload_failed,
       "1 if the latest reload failed, and otherwise 0."},
  };
  std::string text;
  for (const auto& [name, value, help] : numbers) {
    text += heading(name, name.ends_with("_total") ? "counter" : "gauge", help);
    text += fmt::format("wootz_{} {}\n", name, value);
  }
  text += heading("http_responses_total", "counter", "Responses, by status.");
  for (const auto& [status, count] : responses)
    text += fmt::format("wootz_http_responses_total{{status=\"{}\"}} {}\n", status, count);
  return text +
         first_token.text("first_token_seconds", "From a request's arrival to the start of its reply.") +
         whole_request.text("request_seconds", "From a request's arrival to the end of its replies.");
}

}  // namespace wootz::serve
