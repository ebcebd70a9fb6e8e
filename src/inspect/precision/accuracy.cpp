#include "inspect/precision/accuracy.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/node_traits.hpp"
#include "inspect/check/difference.hpp"
#include "runtime/context.hpp"

namespace wootz::inspect {
namespace {

// Over `count` elements from `first`. Those that are not finite in `wide`, as masked logits are, are left
// out.
double cosine_of(const Array& narrow, const Array& wide, int64_t first, int64_t count) {
  long double product = 0;
  long double narrow_squares = 0;
  long double wide_squares = 0;
  for (int64_t i = first; i < first + count; ++i) {
    const long double ours = number_at(narrow, i);
    const long double right = number_at(wide, i);
    if (!std::isfinite(right)) continue;
    if (!std::isfinite(ours)) return 0;
    product += ours * right;
    narrow_squares += ours * ours;
    wide_squares += right * right;
  }
  if (narrow_squares == 0 || wide_squares == 0) return narrow_squares == wide_squares ? 1 : 0;
  return static_cast<double>(product / std::sqrt(narrow_squares * wide_squares));
}

std::optional<double> worst_cosine(const Array& narrow, const Array& wide) {
  if (!is_float(wide.dtype) || narrow.shape != wide.shape) return std::nullopt;
  const int64_t total = wide.element_count();
  const int64_t item =
      total > 0 && !wide.shape.empty() && total > wide.shape[0] ? total / wide.shape[0] : total;
  double worst = 1;
  for (int64_t first = 0; first < total; first += item)
    worst = std::min(worst, cosine_of(narrow, wide, first, item));
  return worst;
}

// In the time that it takes for one of a product's operations.
double interpreter_work(const ir::Graph& graph, const std::vector<Array>& inputs) {
  constexpr double work_per_element = 8;
  const ir::Interpreter interpreter(graph, inputs);
  double work = 0;
  for (const ir::NodeId id : graph.forwards()) {
    const ir::Node& node = graph[id];
    if (node.is<ir::Loop>() || node.is<ir::Measure>()) return HUGE_VAL;  // The data decides.
    if (node.operands.empty()) continue;
    work += static_cast<double>(evaluate(flops_of(graph, node), interpreter.bindings())) +
            work_per_element *
                static_cast<double>(evaluate(ir::product(node.type.shape), interpreter.bindings()));
  }
  return work;
}

bool is_quicker_to_interpret(const ir::Module& module, const std::vector<Sample>& samples) {
  constexpr double work_of_a_compile = 4e9;  // About a second's.
  double work = 0;
  for (const Sample& sample : samples) work += interpreter_work(module.entries[sample.entry], sample.inputs);
  return work < work_of_a_compile;
}

std::shared_ptr<const runtime::Model> load_on_this_cpu(compiler::Compiled compiled,
                                                       const compiler::Options& options) {
  if (std::ranges::none_of(compiled.program.code,
                           [](const runtime::Code& code) { return host_runs(code.target); }))
    compiler::add_targets(compiled, {.cxx = options.cxx, .progress = options.progress});
  return std::make_shared<runtime::Model>(std::move(compiled.program));
}

std::vector<Array> run_sample(const std::shared_ptr<const runtime::Model>& model, const Sample& sample) {
  std::vector<Array> inputs = sample.inputs;
  for (Array& input : inputs) input.bytes = Bytes::copy_of(input.bytes.text());  // The call may write to it.
  return runtime::Context(model).run(sample.entry, inputs);
}

}  // namespace

void add_output_errors(PrecisionReport& report, const ir::Graph& graph, const std::vector<Array>& narrow,
                       const std::vector<Array>& wide) {
  ++report.samples;
  const auto first = static_cast<size_t>(std::ranges::find(report.outputs, graph.name, &OutputError::entry) -
                                         report.outputs.begin());
  for (size_t i = 0; i < wide.size(); ++i) {
    if (first + i == report.outputs.size()) report.outputs.push_back({graph.name, graph.outputs[i].name});
    OutputError& output = report.outputs[first + i];
    output.error = std::max(output.error, error_between(narrow[i], wide[i]));
    if (const std::optional<double> cosine = worst_cosine(narrow[i], wide[i]))
      output.cosine = std::min(output.cosine.value_or(1), *cosine);
  }
}

void measure_outputs(PrecisionReport& report, const ir::Module& imported, const compiler::Compiled& narrow,
                     const compiler::Options& options, const std::vector<Sample>& samples) {
  const std::shared_ptr narrow_model = load_on_this_cpu(narrow, options);
  std::shared_ptr<const runtime::Model> wide_model;
  if (!is_quicker_to_interpret(imported, samples)) {
    if (options.progress) options.progress("compiling the float32 model");
    wide_model = load_on_this_cpu(
        compiler::compile(imported,
                          {.cxx = options.cxx, .skipped_passes = {"winograd"}, .source_only = true}),
        options);
  }
  for (const Sample& sample : samples) {
    if (options.progress) options.progress("measuring the error");
    const ir::Graph& graph = imported.entries[sample.entry];
    naming_sample(sample.label, [&] {
      const std::vector<Array> wide =
          wide_model ? run_sample(wide_model, sample) : ir::interpret(graph, sample.inputs);
      add_output_errors(report, graph, run_sample(narrow_model, sample), wide);
    });
  }
}

}  // namespace wootz::inspect
