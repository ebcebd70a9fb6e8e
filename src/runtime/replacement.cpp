#include "runtime/replacement.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/context.hpp"
#include "runtime/device_text.hpp"
#include "runtime/signature.hpp"

namespace wootz::runtime {
namespace {

std::string port_phrase(std::string_view side, const Port& port, const Entry& entry) {
  std::string text = fmt::format("the {}{} '{}' of '{}' as {}", port.mutated ? "mutable " : "", side,
                                 escaped(port.name), escaped(entry.name), type_text(port));
  for (const Axis& axis : port.axes) {
    if (axis.min != axis.max) text += fmt::format(" with {} {}", escaped(axis.text), range_text(axis));
  }
  return text;
}

// All that a caller may rely on, in the words of an error. Only the last phrase ends a list.
std::vector<std::string> interface_phrases(const Program& program) {
  std::vector<std::string> phrases;
  for (const Entry& entry : program.entries) {
    phrases.push_back(fmt::format("the entry point '{}'", escaped(entry.name)));
    for (const Port& port : entry.inputs) phrases.push_back(port_phrase("input", port, entry));
    for (const Port& port : entry.outputs) phrases.push_back(port_phrase("output", port, entry));
  }
  for (const State& state : program.states) {
    phrases.push_back(
        fmt::format("the state '{}' as {}", escaped(state.name), type_text(state.dtype, state.shape)));
  }
  phrases.emplace_back("nothing more");
  return phrases;
}

}  // namespace

void check_replacement(const Model& served, const std::shared_ptr<const Model>& next) {
  const std::vector<std::string> had = interface_phrases(served.program());
  const std::vector<std::string> has = interface_phrases(next->program());
  if (const auto [old_phrase, new_phrase] = std::ranges::mismatch(had, has); old_phrase != had.end()) {
    fail(
        "the new model has {}, where the old one has {}; a replacement needs the same entry points, inputs, "
        "outputs and state, so export it in the same way, or load it as a model of its own",
        *new_phrase, *old_phrase);
  }
  require_same_gpu(device_name(served), device_name(*next));
  const Context trial(next);
}

void require_same_gpu(std::string_view served, std::string_view next) {
  require(served == "cpu" || served == next,
          "the new model is on {0}, and the old one on {1}; a replacement must have code for {1}, be placed "
          "there, and fit beside the old model",
          next, served);
}

}  // namespace wootz::runtime
