#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace wootz::bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Of one call: the median over the rounds of each round's mean.
double median_seconds(const auto& work, size_t rounds, int calls_per_round = 1) {
  std::vector<double> means(rounds);
  for (double& mean : means) {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < calls_per_round; ++call) work();
    mean = seconds_since(start) / calls_per_round;
  }
  std::ranges::sort(means);
  return means[rounds / 2];
}

}  // namespace wootz::bench
