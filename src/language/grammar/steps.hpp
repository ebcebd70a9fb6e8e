#pragma once

#include <cstdint>

// Bounds the work that a grammar can ask for. XGrammar's sources include this too, as C++17.

namespace wootz::language {

inline thread_local int64_t steps_left = INT64_MAX;

[[noreturn]] void fail_for_steps();

inline void take_step(int64_t count = 1) {
  steps_left -= count;
  if (steps_left < 0) fail_for_steps();
}

// While it lives, the steps of its thread are taken from `steps`, and take_step throws Error when none is
// left.
class StepBudget {
 public:
  explicit StepBudget(int64_t& steps) : steps_(steps), outer_(steps_left) { steps_left = steps; }
  ~StepBudget() {
    steps_ = steps_left;
    steps_left = outer_;
  }
  StepBudget(const StepBudget&) = delete;
  StepBudget& operator=(const StepBudget&) = delete;

 private:
  int64_t& steps_;
  int64_t outer_;
};

}  // namespace wootz::language
