#include "runtime/cpu/sharing.hpp"

#include <algorithm>

#include "runtime/cpu/kernel_abi.hpp"

namespace wootz::runtime {
namespace {

constexpr double good_enough = 0.9;

int64_t largest_share(int64_t things, int64_t threads) { return (things - 1) / threads + 1; }
double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

double balance_of_equal(int64_t calls, int64_t threads) {
  return ratio(calls, threads) / static_cast<double>(largest_share(calls, threads));
}

}  // namespace

Sharing::Sharing(const Step& step, std::span<const int64_t> sizes, int threads)
    : threads_(threads), calls_(sizes[step.tasks]) {
  if (threads == 1 || calls_ <= 0) return;
  balance_ = balance_of_equal(calls_, threads);
  if (step.division) {
    divide(*step.division, sizes);
  } else if (step.most_parts) {
    cut_tasks(sizes[*step.most_parts]);
  }
}

void Sharing::cut_tasks(int64_t most_parts) {
  const int64_t tasks = calls_;
  for (int64_t parts = 1; balance_ < good_enough && parts <= most_parts / 2;) {
    parts *= 2;
    const double balance = balance_of_equal(tasks * parts, threads_);
    if (balance <= balance_) continue;
    parts_ = parts;
    calls_ = tasks * parts;
    balance_ = balance;
  }
}

void Sharing::divide(const Division& division, std::span<const int64_t> sizes) {
  const int64_t units = sizes[division.units];
  const int64_t most_parts = sizes[division.most_parts];
  if (units <= 0) return;
  // The tasks may be unequal. At worst a thread has only the largest, or takes one just as the others finish.
  const double mean = ratio(units, threads_);
  const double most_tasks = static_cast<double>(largest_share(calls_, threads_));
  const double task = static_cast<double>(sizes[division.units_per_task]);
  balance_ = mean / std::min(most_tasks * task, mean + task * ratio(threads_ - 1, threads_));
  if (balance_ >= good_enough || most_parts <= 1) return;

  // With about as many parts as tasks, there is as much to steal.
  const int64_t parts = std::min(calls_ / threads_ * threads_, most_parts / threads_ * threads_);
  const int64_t busy = std::min(threads_, most_parts);
  const int64_t share = largest_share(units, busy);
  const int64_t rounding = share / abi::division_tolerance;
  const double balance = mean / (static_cast<double>(share) + static_cast<double>(rounding));
  if (balance <= balance_) return;
  parts_ = calls_ = std::max(parts, busy);
  balance_ = balance;
}

}  // namespace wootz::runtime
