#include "inspect/check/check.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "inspect/check/non_finite.hpp"
#include "inspect/check/slice.hpp"
#include "inspect/names.hpp"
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
    largest = std::max(largest, measure(actual[i], expected[i]).error);
  return largest;
}

struct Stage {
  std::string_view pass;
  Graph graph;
};

// The graph after each pass that changes it.
std::vector<Stage> stages_of(const Module& whole, size_t entry, const compiler::Options& options) {
  Module module{{whole.entries[entry]}, whole.stage};
  const std::vector<compiler::Pass> passes = passes_for(module, options);
  std::vector<Stage> stages;
  size_t done = 0;
  const auto observe = [&](const Module& now) {
    const Graph& before = stages.empty() ? whole.entries[entry] : stages.back().graph;
    if (done > 0 && !same_computation(before, now.entries[0]))
      stages.push_back({passes[done - 1].name, now.entries[0]});
    ++done;
  };
  run_passes(module, passes, {.passes = options.passes, .observe = observe});
  return stages;
}

// The lowered graph, with a source value for all that each step stores.
Graph with_stored_values(Graph graph, const std::vector<plan::CpuStep>& launches) {
  graph.values.clear();
  for (const plan::CpuStep& launch : launches) {
    for (const NodeId id : launch.fused.results) {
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
  compiler::Compiled compiled = compiler::compile(module_, options_);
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

  announce("checking the compiled model");
  const Comparison compiled = compare(graph, call.inputs, execution(call), tolerance_);
  verdict.compared = compiled.values;
  if (compiled.divergence && !follows_from(*compiled.divergence, verdict.finding)) {
    verdict.finding = blame(call, *compiled.divergence);
  }
  if (!verdict.finding) {
    verdict.output_error = largest_error(compiled.results.outputs,
                                         (recording != nullptr ? recording->results : trace.results).outputs);
  }
  return verdict;
}

Finding Checker::blame(const EntryCall& call, Divergence divergence) const {
  const std::vector<Stage> stages = stages_of(module_, call.entry, options_);
  Finding finding{Finding::Kind::kernel, std::move(divergence)};
  // Those before `right` are right, and those from `wrong` on are wrong. The last is tried first, since if it
  // is right, no other matters.
  size_t right = 0;
  for (size_t wrong = stages.size(); right < wrong;) {
    const size_t middle = wrong == stages.size() ? wrong - 1 : (right + wrong) / 2;
    const Stage& stage = stages[middle];
    announce(fmt::format("checking the IR after {}", stage.pass));
    Comparison comparison =
        compare(module_.entries[call.entry], call.inputs, interpreted(stage.graph, call.inputs), tolerance_);
    if (comparison.divergence) {
      finding = {Finding::Kind::pass, std::move(*comparison.divergence), std::string(stage.pass)};
      wrong = middle;
    } else {
      right = middle + 1;
    }
  }
  if (finding.kind != Finding::Kind::kernel) return finding;
  if (const std::optional<size_t> step = find_wrong_step(call)) {
    if (model_->gpu() != nullptr)
      finding.device = model_->gpu()->schedule().entries[call.entry].device(*step);
    finding.kernel = kernel_name(program(), call.entry, *step, finding.device);
  }
  return finding;
}

// It need not be the one that stores the wrong source value: many kernels store none.
std::optional<size_t> Checker::find_wrong_step(const EntryCall& call) const {
  announce("checking each kernel");
  const std::vector<plan::CpuStep>& launches = lowering_.launches[call.entry];
  const Graph graph = with_stored_values(lowering_.module.entries[call.entry], launches);
  const Comparison comparison =
      compare(graph, call.inputs, executed(model_, call.entry, graph, launches, call.inputs), tolerance_);
  if (!comparison.divergence) return std::nullopt;
  const auto launch = std::ranges::find_if(launches, [&](const plan::CpuStep& candidate) {
    return std::ranges::count(candidate.fused.members, comparison.divergence->node) > 0;
  });
  if (launch == launches.end()) return std::nullopt;
  return launch - launches.begin();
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
  const Graph& graph = module_.entries[call.entry];
  const compiler::Options options{.targets = options_.targets,
                                  .cuda_chips = options_.cuda_chips,
                                  .cxx = options_.cxx,
                                  .skipped_passes = options_.skipped_passes,
                                  .passes = options_.passes};
  const auto reproduces = [&](const Reproducer& part) {
    try {
      const std::optional<Finding> found =
          Checker(part.module, options, tolerance_, device_).check({0, part.inputs}).finding;
      return found && found->kind == finding.kind && found->pass == finding.pass &&
             found->divergence.source == finding.divergence.source;
    } catch (const Error&) {
      return false;  // A slice of a late stage may lack what the passes before it have guaranteed.
    }
  };
  for (uint32_t depth = 1;; depth *= 2) {
    announce(fmt::format("trying a slice {} deep", depth));
    const Slice slice = slice_before(graph, call.inputs, finding.divergence.node, depth);
    if (Reproducer part{{{slice.graph}, module_.stage}, slice.inputs}; reproduces(part)) return part;
    if (!slice.is_cut) return {{{graph}, module_.stage}, call.inputs};
  }
}

void Checker::announce(std::string_view activity) const {
  if (options_.progress) options_.progress(activity);
}

Subject Checker::execution(const EntryCall& call) const {
  return executed(model_, call.entry, lowering_.module.entries[call.entry], lowering_.launches[call.entry],
                  call.inputs);
}

}  // namespace wootz::inspect
