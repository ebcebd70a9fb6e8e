#include "inspect/check/check.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "inspect/check/non_finite.hpp"
#include "inspect/check/slice.hpp"
#include "inspect/names.hpp"
#include "inspect/precision/accuracy.hpp"
#include "inspect/precision/layers.hpp"
#include "runtime/cuda/model.hpp"

namespace wootz::inspect {

using namespace ir;

namespace {

std::optional<Finding> as_finding(const Graph& graph, const std::optional<NonFinite>& start) {
  if (!start) return std::nullopt;
  return Finding{Finding::Kind::non_finite,
                 {start->node, graph.provenance->main_source(graph[start->node].origin), start->what}};
}

// What becomes of a NaN may differ through no fault of the compiler's. Whether there is one at all may not.
bool follows_from(const Divergence& divergence, const std::optional<Finding>& non_finite) {
  if (!non_finite || divergence.node < non_finite->divergence.node) return false;
  return divergence.source != non_finite->divergence.source ||
         (divergence.difference && !divergence.difference->actual_is_finite);
}

double largest_error(const std::vector<Array>& actual, const std::vector<Array>& expected) {
  double largest = 0;
  for (size_t i = 0; i < actual.size(); ++i)
    largest = std::max(largest, error_between(actual[i], expected[i]));
  return largest;
}

// A kernel may round a value the other way when it is near a tie, and attention also rounds its
// probabilities. So this is a few times the error of one rounding to the 16-bit type that goes with the
// precision.
double narrowed_tolerance(Precision precision) { return precision == Precision::float16 ? 1e-3 : 5e-3; }

struct Stage {
  std::string pass;
  Graph graph;
};

// The graph after each pass that changes it on its way to one device.
std::vector<Stage> stages_of(const Module& whole, size_t entry, compiler::Options options, Device device) {
  const compiler::PassTable table = device == Device::cpu ? options.passes : options.cuda_passes;
  if (device == Device::cpu) options.cuda_chips.clear();
  options.source_only = true;
  std::vector<Stage> stages;
  options.observe = [&](const Module& now) {
    const Graph& before = stages.empty() ? whole.entries[entry] : stages.back().graph;
    if (compiler::has_pass(table, now.stage) && !same_computation(before, now.entries[0]))
      stages.push_back({now.stage, now.entries[0]});
  };
  compiler::compile({{whole.entries[entry]}, whole.stage}, options);
  return stages;
}

// A device's lowered graph, with a source value for all that its steps store.
Graph with_stored_values(Graph graph, const std::vector<PlacedStep>& steps, Device device) {
  graph.values.clear();
  for (const PlacedStep& step : steps) {
    if (step.device != device) continue;
    for (const NodeId id : step.fused->results) {
      ValueLocation place{.node = id};
      // The rest of its memory may not have been written yet.
      if (const auto* update = graph[id].as<Update>(); update != nullptr && update->indexed.empty()) {
        place.region = {graph[graph[id].operands[1]].type.shape, update->access};
      }
      graph.values.push_back({.place = place});
    }
  }
  return graph;
}

Array fetch_from(const Subject& subject, size_t wanted) {
  Array found;
  subject.run([&](size_t value, const Array& array) {
    if (value == wanted) found = {array.dtype, array.shape, Bytes::copy_of(array.bytes.text())};
    return value != wanted;
  });
  return found;
}

}  // namespace

Checker::Checker(Module module, compiler::Options options, std::optional<double> tolerance,
                 const runtime::DeviceRequest& device)
    : module_(std::move(module)), options_(std::move(options)), tolerance_(tolerance), device_(device) {
  require(!tolerance || (*tolerance >= 0 && *tolerance <= 1),
          "the tolerance is a relative error from 0 to 1, such as 1e-4, but is {}", tolerance.value_or(0));
  compiler::Options watching = options_;
  if (options_.precision != Precision::none) {
    Narrowing& narrowing = narrowing_.emplace();
    watching = listing_layers(options_, narrowing.layers);
    watching.observe = [&](const Module& now) {
      if (narrowing.narrow.entries.empty())
        (now.stage == narrowing_pass ? narrowing.narrow : narrowing.wide) = now;
      if (options_.observe) options_.observe(now);
    };
  }
  compiler::Compiled compiled = compiler::compile(module_, watching);
  lowering_ = std::move(compiled.lowering);
  model_ = std::make_shared<runtime::Model>(std::move(compiled.program), device);
}

Verdict Checker::check(const EntryCall& call, const Recording* recording) const {
  const Graph& graph = module_.entries[call.entry];
  announce("interpreting");
  const NonFiniteTrace trace = trace_non_finite(graph, call.inputs);
  Verdict verdict{as_finding(graph, trace.harmful), as_finding(graph, trace.harmless), graph.values.size()};

  if (recording != nullptr) {
    announce("checking the import");
    const Comparison import = compare(graph, call.inputs, replayed(graph, *recording), tolerance_);
    verdict.compared_with_recording = import.values;
    if (import.divergence && !follows_from(*import.divergence, verdict.finding)) {
      verdict.finding = {Finding::Kind::import, *import.divergence};
      return verdict;
    }
  }

  const Reference reference = reference_for_code();
  if (reference.is_narrowed) {
    if (!verdict.finding) verdict.finding = find_wrong_pass_before_narrowing(call);
    if (verdict.finding) return verdict;
  }

  announce("checking the compiled model");
  const Comparison compiled =
      compare(reference.module.entries[call.entry], call.inputs, execution(call), reference.tolerance);
  verdict.compared = compiled.values;
  if (compiled.divergence && !follows_from(*compiled.divergence, verdict.finding)) {
    verdict.finding = blame(call, *compiled.divergence);
  }
  if (!verdict.finding) {
    verdict.output_error = largest_error(compiled.results.outputs,
                                         (recording != nullptr ? recording->results : trace.results).outputs);
    if (reference.is_narrowed)
      weigh_precision(verdict, call, compiled.results.outputs, trace.results.outputs);
  }
  return verdict;
}

void Checker::weigh_precision(Verdict& verdict, const EntryCall& call, const std::vector<Array>& narrow,
                              const std::vector<Array>& wide) const {
  if (std::isinf(verdict.output_error)) {
    const Graph& graph = narrowing_->narrow.entries[call.entry];
    verdict.finding = as_finding(graph, trace_non_finite(graph, call.inputs).harmful);
    if (verdict.finding) {
      verdict.finding->is_narrowed = true;
      return;
    }
  }
  announce("ranking the layers");
  verdict.precision = {options_.precision,
                       rank_layers(narrowing_->wide, call.entry, call.inputs, options_, narrowing_->layers)};
  add_output_errors(*verdict.precision, module_.entries[call.entry], narrow, wide);
}

std::optional<Finding> Checker::find_wrong_pass_before_narrowing(const EntryCall& call) const {
  const Module& wide = narrowing_->wide;
  announce(fmt::format("checking the IR after {}", wide.stage));
  const Comparison comparison = compare(module_.entries[call.entry], call.inputs,
                                        interpreted(wide.entries[call.entry], call.inputs), tolerance_);
  if (!comparison.divergence) return std::nullopt;
  return find_wrong_pass(call, Device::cpu, imported())
      .value_or(Finding{Finding::Kind::pass, *comparison.divergence, wide.stage});
}

Finding Checker::blame(const EntryCall& call, Divergence divergence) const {
  const Reference reference = reference_for_code();
  for (const auto& [device, graph] : lowered_graphs(call.entry)) {
    if (std::optional<Finding> finding = find_wrong_pass(call, device, reference)) return std::move(*finding);
  }
  Finding finding{.kind = Finding::Kind::kernel,
                  .divergence = std::move(divergence),
                  .is_narrowed = reference.is_narrowed};
  if (const std::optional<PlacedStep> step = find_wrong_step(call)) {
    finding.device = step->device;
    finding.kernel = kernel_name(program(), call.entry, step->index, step->device);
  }
  return finding;
}

std::optional<Finding> Checker::find_wrong_pass(const EntryCall& call, Device device,
                                                const Reference& reference) const {
  const std::vector<Stage> stages = stages_of(reference.module, call.entry, quiet_options(), device);
  std::optional<Finding> finding;
  // Those before `right` are right, and those from `wrong` on are wrong. The last is tried first, since if it
  // is right, no other matters.
  size_t right = 0;
  for (size_t wrong = stages.size(); right < wrong;) {
    const size_t middle = wrong == stages.size() ? wrong - 1 : (right + wrong) / 2;
    const Stage& stage = stages[middle];
    announce(fmt::format("checking the IR after {}", stage.pass));
    Comparison comparison = compare(reference.module.entries[call.entry], call.inputs,
                                    interpreted(stage.graph, call.inputs), reference.tolerance);
    if (comparison.divergence) {
      finding = {.kind = Finding::Kind::pass,
                 .divergence = std::move(*comparison.divergence),
                 .pass = stage.pass,
                 .is_narrowed = reference.is_narrowed};
      wrong = middle;
    } else {
      right = middle + 1;
    }
  }
  return finding;
}

// It need not be the one that stores the wrong source value: many kernels store none.
std::optional<PlacedStep> Checker::find_wrong_step(const EntryCall& call) const {
  announce("checking each kernel");
  const std::vector<PlacedStep> steps = placed_steps(*model_, call.entry, lowering_);
  std::map<Device, NodeId> first_wrong;
  for (const auto& [device, lowered] : lowered_graphs(call.entry)) {
    const Graph graph = with_stored_values(*lowered, steps, device);
    const Comparison comparison =
        compare(graph, call.inputs, executed(model_, call.entry, steps, {{device, &graph}}, call.inputs),
                reference_for_code().tolerance);
    first_wrong[device] = comparison.divergence ? comparison.divergence->node : no_node;
  }
  // A fault on one device shows in the later steps of the other too.
  const auto step = std::ranges::find_if(steps, [&](const PlacedStep& candidate) {
    return std::ranges::count(candidate.fused->members, first_wrong.at(candidate.device)) > 0;
  });
  return step == steps.end() ? std::nullopt : std::optional(*step);
}

Fetched Checker::fetch(const EntryCall& call, size_t value) const {
  const Graph& lowered = lowering_.module.entries[call.entry];
  const auto from_first_ir = [&] {
    return fetch_from(interpreted(module_.entries[call.entry], call.inputs), value);
  };
  switch (lowered.values.at(value).place.status) {
    case ValueStatus::folded: return {from_first_ir(), "folded"};
    case ValueStatus::fused: return {from_first_ir(), "fused"};
    case ValueStatus::unused: return {from_first_ir(), "unused"};
    case ValueStatus::held: break;
  }
  if (const Subject code = execution(call); code.shows[value]) return {fetch_from(code, value), "stored"};
  return {fetch_from(interpreted(lowered, call.inputs), value), "in-kernel"};
}

Reproducer Checker::minimize(const EntryCall& call, const Finding& finding) const {
  invariant(finding.kind != Finding::Kind::import, "a reproducer needs no recording");
  const Reference reference = finding.is_narrowed ? reference_for_code() : imported();
  const Graph& graph = reference.module.entries[call.entry];
  const std::string& stage = reference.module.stage;
  const compiler::Options options = quiet_options();
  const auto reproduces = [&](const Reproducer& part) {
    try {
      const std::optional<Finding> found =
          Checker(part.module, options, part.tolerance, device_).check({0, part.inputs}).finding;
      return found && found->kind == finding.kind && found->pass == finding.pass &&
             found->divergence.source == finding.divergence.source;
    } catch (const Error&) {
      return false;  // A slice of a late stage may lack what the passes before it have guaranteed.
    }
  };
  for (uint32_t depth = 1;; depth *= 2) {
    announce(fmt::format("trying a slice {} deep", depth));
    const Slice slice = slice_before(graph, call.inputs, finding.divergence.node, depth);
    if (Reproducer part{{{slice.graph}, stage}, slice.inputs, reference.tolerance}; reproduces(part))
      return part;
    if (!slice.is_cut) return {{{graph}, stage}, call.inputs, reference.tolerance};
  }
}

void Checker::announce(std::string_view activity) const {
  if (options_.progress) options_.progress(activity);
}

compiler::Options Checker::quiet_options() const {
  compiler::Options options = options_;
  options.progress = {};
  options.precision = Precision::none;
  options.observe = {};
  options.keep_intermediate = KeepIntermediate::none;
  return options;
}

Checker::Reference Checker::reference_for_code() const {
  if (!narrowing_) return imported();
  return {narrowing_->narrow, tolerance_.value_or(narrowed_tolerance(options_.precision)), true};
}

WatchedGraphs Checker::lowered_graphs(size_t entry) const {
  WatchedGraphs graphs;
  for (const PlacedStep& step : placed_steps(*model_, entry, lowering_))
    graphs[step.device] =
        &(step.device == Device::cpu ? lowering_.module : lowering_.cuda_module).entries[entry];
  if (graphs.empty()) graphs[Device::cpu] = &lowering_.module.entries[entry];
  return graphs;
}

Subject Checker::execution(const EntryCall& call) const {
  return executed(model_, call.entry, placed_steps(*model_, call.entry, lowering_),
                  lowered_graphs(call.entry), call.inputs);
}

}  // namespace wootz::inspect
