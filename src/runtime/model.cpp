#include "runtime/model.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "runtime/cuda/model.hpp"
#include "runtime/package/validate.hpp"

namespace wootz::runtime {
namespace {

constexpr Failure::Kind foreign = Failure::Kind::foreign_package;

void add_to_list(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

// The end of a sentence that says why none of these targets runs here.
std::string describe_missing_features(std::vector<Target> targets) {
  std::erase_if(targets, [](Target target) { return target.architecture != host_architecture; });
  if (targets.empty()) return fmt::format("this machine's architecture is {}", Target{host_architecture});
  const Target nearest = std::ranges::min(targets);
  if (host_runs(nearest)) return fmt::format("for {} the operating system refuses this process AMX", nearest);
  std::string missing;
  for (const std::string_view name : missing_capabilities(nearest.features)) add_to_list(missing, name);
  return fmt::format("for {} this CPU lacks {}", nearest, missing);
}

Target best_named_target() {
  Target best;
  for (const Target target : named_targets()) {
    if (host_runs(target)) best = target;
  }
  return best;
}

bool can_run(Target target) { return host_runs(target) && request_permission(target.features); }

// The position of `wanted`, or else of the best that this process can run.
size_t choose_target(const std::vector<Target>& targets, const Program& program,
                     std::optional<Target> wanted) {
  if (wanted && !can_run(*wanted))
    fail(foreign, "cannot run {}: {}", *wanted, describe_missing_features({*wanted}));

  std::optional<size_t> best;
  for (size_t i = 0; i < targets.size(); ++i) {
    const bool usable = wanted ? targets[i] == *wanted : can_run(targets[i]);
    if (usable && (!best || targets[i] > targets[*best])) best = i;
  }
  if (best) return *best;

  std::string present;
  for (const Target target : targets) add_to_list(present, to_string(target));
  for (const std::string& name : program.unknown_targets) add_to_list(present, name + " (for a later Wootz)");
  if (present.empty())
    fail(foreign,
         "the file holds weights and no code; load it with the function in the C++ that was emitted with it");
  const std::string reason = wanted            ? fmt::format("{} was asked for", *wanted)
                             : targets.empty() ? "this release can load none of it"
                                               : describe_missing_features(targets);
  fail(foreign, "the model has code for {}, but {}; compile it again with the target {}", present, reason,
       wanted.value_or(best_named_target()));
}

template <class Codes>
std::vector<Target> targets_of(const Codes& codes) {
  std::vector<Target> targets;
  targets.reserve(codes.size());
  for (const auto& code : codes) targets.push_back(code.target);
  return targets;
}

}  // namespace

Model::Model(Program program, std::optional<Target> target) : program_(std::move(program)) {
  validate(program_);
  if (program_.kernels.empty()) return;
  const Code& code = program_.code[choose_target(targets_of(program_.code), program_, target)];
  target_ = code.target;
  const Library& library = library_.emplace(code.shared_object);
  for (const std::string& symbol : program_.kernels) kernels_.push_back(library.kernel(symbol));
}

Model::Model(Program program, const DeviceRequest& request) : Model(std::move(program)) {
  if (request.kind == DeviceRequest::Kind::cpu) return;
  try {
    gpu_ = std::make_shared<const cuda::Model>(program_, request);
  } catch (const Failure& failure) {
    if (request.kind != DeviceRequest::Kind::automatic || failure.kind() == Failure::Kind::internal) throw;
    notice_ = fallback_notice(failure.what());
  }
}

Model::Model(Program program, std::string_view fingerprint, std::span<const LinkedCode> code)
    : program_(std::move(program)) {
  validate(program_);
  if (!program_.code.empty())
    fail(foreign, "the file is a package with its own code; give the .weights file of an emitted folder");
  if (code.empty())
    fail(foreign,
         "no kernels were linked for this machine's architecture; emit the model again with the target {}",
         best_named_target());
  const std::string suffix = LinkedCode::symbol_suffix(fingerprint);
  const auto is_ours = [&](const std::string& symbol) { return symbol.ends_with(suffix); };
  const LinkedCode& chosen = code[choose_target(targets_of(code), program_, {})];
  if (chosen.kernels.size() != program_.kernels.size() || !std::ranges::all_of(program_.kernels, is_ours)) {
    fail(foreign,
         "the weights belong to other kernels than this program's; emit them from the same model, with the "
         "same options and release of Wootz");
  }
  target_ = chosen.target;
  kernels_.assign(chosen.kernels.begin(), chosen.kernels.end());
}

}  // namespace wootz::runtime
