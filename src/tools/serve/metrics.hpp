#pragma once

#include <array>
#include <map>

#include "language/engine/engine.hpp"

namespace wootz::serve {

class Histogram {
 public:
  void observe(double seconds);
  std::string text(std::string_view name, std::string_view help) const;

 private:
  static constexpr std::array bounds{0.01, 0.025, 0.05, 0.1,  0.25, 0.5,  1.0,
                                     2.5,  5.0,   10.0, 30.0, 60.0, 300.0};
  std::array<size_t, bounds.size()> within_ = {};
  size_t count_ = 0;
  double sum_ = 0;
};

// The server's models together, with those that have been replaced.
struct ModelMetrics {
  language::EngineMetrics engine;
  size_t loaded = 0;
  size_t reloads = 0;
  size_t failed_reloads = 0;
  bool has_last_reload_failed = false;

  void add_totals(const language::EngineMetrics& other);
  // The totals, and what it is doing now.
  void add_loaded(const language::EngineMetrics& other);
};

// What the server has done since it started. Only its I/O thread uses this.
struct ServerMetrics {
  std::map<int, size_t> responses;  // By status.
  size_t abandoned = 0;
  size_t failed = 0;
  Histogram first_token;
  Histogram whole_request;

  // In Prometheus's text format.
  std::string text(const ModelMetrics& models, size_t open_requests) const;
};

}  // namespace wootz::serve
