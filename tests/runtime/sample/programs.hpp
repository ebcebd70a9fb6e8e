#pragma once

#include "base/array.hpp"
#include "runtime/context.hpp"

namespace wootz::runtime {

// The entry points of sample_program(). x and y are float32[s0, 3], with s0 from 0 to 1000.
enum SampleEntry : uint8_t {
  twice_sum,   // Gives (x + y) * 2 * mark. Needs s0 % 7 != 6, and faults where x + y >= 10.
  add_into,    // x += y
  accumulate,  // Adds x, of one row, to a state that starts as {1, 2, 3}, and gives twice the state.
};

// `mark` is 1 or 2.
Program sample_program(int mark = 1);
Context sample_context();

// Its one entry point has two steps of 1000 tasks, and writes to its input, an int64[2]. Each task adds 1 to
// the first element, and waits until the second is set.
Program gate_program();

void save_package(const Program& program, const std::string& path);

// float32[values.size() / 3, 3]
Array rows(const std::vector<float>& values);
std::vector<float> values_of(const Array& array);

// Restores the thread count when a test ends.
class ThreadCount {
 public:
  explicit ThreadCount(int count);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

 private:
  int previous_;
};

}  // namespace wootz::runtime
