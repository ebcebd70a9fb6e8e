#include "runtime/model.hpp"

#include "base/failure.hpp"
#include "runtime/validate.hpp"

namespace wootz::runtime {
namespace {

const Code& choose_code(const Program& program, std::optional<Target> wanted) {
  if (wanted) require(host_runs(*wanted), "this CPU runs {}, not {}", native_target(), *wanted);

  const Code* best = nullptr;
  std::string present;
  for (const Code& code : program.code) {
    const bool usable = wanted ? code.target == *wanted : host_runs(code.target);
    if (usable && (best == nullptr || code.target > best->target)) best = &code;
    present += fmt::format("{}{}", present.empty() ? "" : ", ", code.target);
  }
  if (best != nullptr) return *best;
  for (const std::string& name : program.unknown_targets)
    present += fmt::format("{}{} (for a later Wootz)", present.empty() ? "" : ", ", name);
  fail(Failure::Kind::foreign_package,
       "the model has code for {0}, but this CPU needs {1}; compile it again with the target {1}",
       present.empty() ? "no target" : present, wanted.value_or(native_target()));
}

}  // namespace

Model::Model(Program program, std::optional<Target> target) : program_(std::move(program)) {
  validate(program_);
  if (program_.kernels.empty()) return;
  const Library& library = library_.emplace(choose_code(program_, target).shared_object);
  for (const std::string& symbol : program_.kernels) kernels_.push_back(library.kernel(symbol));
}

}  // namespace wootz::runtime
