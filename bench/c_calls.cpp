// Times a package's first entry point through the C API, for bench/runtime.py.
//
// c_calls first PACKAGE FOLDER   loads and runs it once on FOLDER/0, FOLDER/1, ..., and writes FOLDER/output
// c_calls mapped PACKAGE FOLDER  the same, but maps it
// c_calls warm PACKAGE           times warm calls on the smallest inputs, and on shapes that change every
// call

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>

#include "timing.hpp"
#include "wootz/dtype.hpp"
#include "wootz/runtime.hpp"

namespace {

using wootz::bench::Clock;
using wootz::bench::seconds_since;

// The arguments of a call in which each axis is `growth` longer than its least, if it may be.
struct Arguments {
  Arguments(wootz::Context& context, int64_t growth) {
    const wootz_entry& entry = context.model().entries()[0];
    for (const wootz_port& port : std::span(entry.inputs, entry.input_count)) {
      std::vector<int64_t>& shape = shapes.emplace_back();
      int64_t bytes = byte_size(static_cast<wootz::DType>(port.dtype));
      for (const wootz_axis& axis : std::span(port.axes, port.rank)) {
        bytes *= shape.emplace_back(std::min(axis.min + growth, axis.max));
      }
      inputs.push_back({memory.emplace_back(bytes).data(), port.dtype, port.rank, shape.data()});
    }
    for (const wootz_layout& layout : context.output_layouts(0, inputs)) {
      outputs.push_back({memory.emplace_back(layout.bytes).data(), layout.bytes});
    }
  }

  std::vector<std::vector<int64_t>> shapes;
  std::vector<std::vector<char>> memory;  // Of the inputs, and then of the outputs.
  std::vector<wootz_input> inputs;
  std::vector<wootz_output> outputs;
};

void time_first(const std::string& package, const std::string& folder, bool maps) {
  const Clock::time_point start = Clock::now();
  wootz::Context context(maps ? wootz::Model::load_mapped(package) : wootz::Model::load(package));
  const double load_seconds = seconds_since(start);
  Arguments call(context, 0);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    std::ifstream(folder + "/" + std::to_string(i)).read(call.memory[i].data(), std::ssize(call.memory[i]));
  }
  context.run(0, call.inputs, call.outputs);
  const double first_seconds = seconds_since(start);
  std::ofstream(folder + "/output").write(call.memory.back().data(), std::ssize(call.memory.back()));

  const Clock::time_point second_start = Clock::now();
  context.run(0, call.inputs, call.outputs);
  std::printf("[%g, %g, %g]\n", load_seconds, first_seconds, seconds_since(second_start));
}

double median_call_seconds(wootz::Context& context, const Arguments& even, const Arguments& odd) {
  const auto both = [&] {
    context.run(0, even.inputs, even.outputs);
    context.run(0, odd.inputs, odd.outputs);
  };
  return wootz::bench::median_seconds(both, 21, 10'000) / 2;
}

void time_warm(const std::string& package) {
  wootz::Context context(wootz::Model::load(package));
  const Arguments smallest(context, 0);
  const Arguments larger(context, 1);
  std::printf("[%g, %g]\n", median_call_seconds(context, smallest, smallest),
              median_call_seconds(context, smallest, larger));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "warm") {
    time_warm(arguments.at(1));
  } else {
    time_first(arguments.at(1), arguments.at(2), arguments[0] == "mapped");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
