#include "compiler/runner.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "compiler/ir/verifier.hpp"
#include "compiler/passes/pending_weights.hpp"
#include "compiler/precision_options.hpp"

namespace wootz::compiler {
namespace {

constexpr const char* default_dump_dir = "wootz-dumps";

bool has_loops(const ir::Module& module) {
  return std::ranges::any_of(module.entries, [](const ir::Graph& graph) {
    return std::ranges::any_of(graph.nodes, &ir::Node::is<ir::Loop>);
  });
}

bool holds(const Pass& pass, const ir::Module& module) {
  try {
    for (const ir::Graph& graph : module.entries) check_guarantee(pass, graph);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// A pass in its turn moves the stage on. One out of turn may undo what others guaranteed, and move it back.
void update_stage(PassTable table, const Pass& pass, ir::Module& module) {
  const std::vector<Pass> rest = remaining_passes(table, module, {});
  const auto stop =
      std::ranges::find_if(rest, [&](const Pass& next) { return next.name == pass.name || next.guarantee; });
  if (stop != rest.end() && stop->name == pass.name) {
    module.stage = pass.name;
    return;
  }
  module.stage.clear();
  for (const Pass& done : table.first(table.size() - rest.size())) {
    if (!holds(done, module)) break;
    module.stage = done.name;
  }
}

bool is_last_of_pipeline(std::span<const Pass> passes, size_t index) {
  return index + 1 == passes.size() || passes[index + 1].pipeline != passes[index].pipeline;
}

// Dumps and observers read the weights, and so does finding those that entry points or devices share.
bool reads_packed_weights(const ir::Module& module, const Options& options) {
  return options.keep_intermediate != KeepIntermediate::none || options.observe ||
         module.entries.size() > 1 || !options.cuda_chips.empty();
}

void replace_placeholders(ir::Graph& graph, const passes::PendingWeights& pending) {
  for (ir::Node& node : graph.nodes) {
    if (auto* weight = std::get_if<ir::Constant>(&node.op))
      weight->data.bytes = pending.compute(weight->data.bytes);
  }
}

}  // namespace

Runner::Runner(ir::Module& module, const Options& options)
    : module_(&module), options_(options), has_loops_(has_loops(module)) {
  if (options.precision != Precision::none) precision_ = precision_request(options, module);
  if (!reads_packed_weights(module, options)) pending_weights_ = options.pending_weights;
  if (options.keep_intermediate != KeepIntermediate::none) {
    dumps_.emplace(options.dump_dir.empty() ? default_dump_dir : options.dump_dir);
    log_.dump_folder = dumps_->path();
  }
  run_phase("verify-input", [&] {
    try {
      verify_stage(table_with(module.stage), module);
    } catch (const Error& error) {
      fail("{}{}", error.what(),
           module.stage.empty() ? "" : "; undo the edit, or make it in an earlier stage");
    }
  });
  if (dumps_) dumps_->add_ir("input", module);
  if (options.observe) options.observe(module);
}

void Runner::run_phase(std::string_view name, const std::function<void()>& work) {
  if (options_.progress) options_.progress(name);
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  Phase& phase = log_.phases.emplace_back(Phase{std::string(name), elapsed.count()});
  for (const ir::Graph& graph : module_->entries) {
    phase.nodes += graph.size();
    std::ranges::move(graph.provenance->take_remarks(), std::back_inserter(phase.remarks));
  }
}

void Runner::run_passes(std::span<const Pass> passes) {
  const KeepIntermediate keep = options_.keep_intermediate;
  for (size_t i = 0; i < passes.size(); ++i) {
    run_pass(passes[i]);
    if (keep == KeepIntermediate::pass || (keep == KeepIntermediate::changed && log_.phases.back().changed)) {
      dumps_->add_ir(passes[i].name, *module_);
    }
    if (dumps_ && is_last_of_pipeline(passes, i))
      dumps_->add_ir(fmt::format("pipeline-{}", passes[i].pipeline), *module_);
    if (options_.observe) options_.observe(*module_);
  }
}

void Runner::turn_to_gpu(ir::Module& module) {
  on_cpu_ = std::exchange(module_, &module);
  if (precision_) precision_->report = nullptr;  // The choices will be the same.
  run_phase("start-cuda", [] {});
  if (options_.observe) options_.observe(module);
}

Log Runner::finish() && {
  if (dumps_) {
    dumps_->add_text("remarks", describe_remarks(log_));
    dumps_->add_text("times", describe_times(log_));
  }
  return std::move(log_);
}

PassTable Runner::table_with(std::string_view pass) const {
  const auto is_only_for_gpu = [&](std::string_view name) {
    return has_pass(options_.cuda_passes, name) && !has_pass(options_.passes, name);
  };
  const bool is_for_gpu =
      has_pass(options_.cuda_passes, pass) && (is_only_for_gpu(pass) || is_only_for_gpu(module_->stage));
  return is_for_gpu ? options_.cuda_passes : options_.passes;
}

void Runner::run_pass(const Pass& pass) {
  bool changed = false;
  run_phase(pass.name, [&] {
    std::vector<std::optional<ir::Graph>> results;
    try {
      for (const ir::Graph& graph : module_->entries) {
        const passes::PassContext context{*module_,
                                          on_cpu_ == nullptr ? nullptr : &on_cpu_->entries[results.size()],
                                          precision_ ? &*precision_ : nullptr, pending_weights_};
        const std::optional<ir::Graph>& result = results.emplace_back(
            has_loops_ ? run(pass, graph, context) : run_outside_loops(pass, graph, context));
        if (!result) continue;
        ir::verify(*result);
        changed = changed || !same_computation(graph, *result);
      }
    } catch (const std::bad_alloc&) {
      throw;  // Keeping the input would need more.
    } catch (const std::exception& error) {
      fail_in(pass, error.what());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (std::optional<ir::Graph>& result = results[i]) module_->entries[i] = std::move(*result);
    }
  });
  log_.phases.back().changed = changed;
  update_stage(table_with(pass.name), pass, *module_);
}

void Runner::verify_lowered() {
  run_phase("verify-lowered", [&] {
    try {
      if (on_cpu_ != nullptr) verify_stage(options_.passes, *on_cpu_);
      verify_stage(table_with(module_->stage), *module_);
    } catch (const Error& error) {
      const std::string what =
          fmt::format("internal error: a later pass undid a guarantee: {}", error.what());
      fail("{}\nThis is a bug in Wootz; please report it. The IR is kept in {}", what,
           escaped(keep_after_failure("lowered", what)));
    }
  });
}

std::string Runner::keep_after_failure(std::string_view name, std::string_view failure) {
  try {
    std::error_code ignored;
    const std::string temporary =
        std::filesystem::temp_directory_path(ignored) / fmt::format("{}-{}", default_dump_dir, getuid());
    if (!dumps_) dumps_.emplace(options_.dump_dir.empty() ? temporary : options_.dump_dir);
    if (pending_weights_ != nullptr) replace_placeholders(module_->entries.front(), *pending_weights_);
    return dumps_->add_ir(name, *module_);
  } catch (const Error& error) {
    fail("{}\nThe IR could not be kept: {}", failure, error.what());
  }
}

void Runner::fail_in(const Pass& pass, std::string_view reason) {
  const std::string failure = fmt::format("the pass {} failed: {}", pass.name, reason);
  const std::string path = keep_after_failure(fmt::format("before-failed-{}", pass.name), failure);
  fail("{}\nIts input is kept. To run it again:\n  wootz opt {} --passes {}", failure,
       escaped(shell_word(path)), pass.name);
}

}  // namespace wootz::compiler
