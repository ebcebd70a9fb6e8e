#pragma once

#include "programs.hpp"
#include "support/scratch_folder.hpp"
#include "wootz/runtime.hpp"

// The sample programs, as users of the C API meet them.

namespace wootz::test {

inline Model loaded(const runtime::Program& program) {
  const ScratchFolder folder;
  runtime::save_package(program, folder / "model.wootz");
  return Model::load(folder / "model.wootz");
}

template <class Action>
wootz_status status_of(const Action& action) {
  try {
    action();
    return WOOTZ_OK;
  } catch (const StatusError& error) {
    return error.status();
  }
}

// The arguments of twice_sum, with `value` in every element of x and y. They point into this object.
struct Sum {
  Sum(int64_t rows, float value) : shape{rows, 3}, x(rows * 3, value), result(rows * 3, -1) {}
  Sum(const Sum&) = delete;
  Sum& operator=(const Sum&) = delete;

  wootz_status run(wootz_context* context) const {
    return wootz_context_run(context, runtime::twice_sum, inputs, 2, &output, 1);
  }

  int64_t shape[2];
  std::vector<float> x;
  std::vector<float> result;
  wootz_input inputs[2] = {{x.data(), WOOTZ_FLOAT32, 2, shape}, {x.data(), WOOTZ_FLOAT32, 2, shape}};
  wootz_output output = {result.data(), result.size() * sizeof(float)};
};

}  // namespace wootz::test
