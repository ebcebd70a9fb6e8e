#include "tools/cli/positional_inputs.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.hpp"

namespace wootz::cli {
namespace {

// Python writes these constants, which JSON lacks.
std::string without_non_finite_numbers(std::string text) {
  for (const std::string_view word : {"Infinity", "NaN"}) {
    for (size_t at = text.find(word); at != text.npos; at = text.find(word, at))
      text.replace(at, word.size(), std::string(word.size(), '1'));
  }
  return text;
}

void append_inputs(const nlohmann::json& tree, std::vector<size_t>& inputs) {
  for (std::vector<const nlohmann::json*> pending = {&tree}; !pending.empty();) {
    const nlohmann::json& next = *pending.back();
    pending.pop_back();
    if (next.contains("tensor") || next.contains("int")) {
      inputs.push_back(next.front().get<size_t>());
    } else if (next.is_structured()) {
      for (auto item = next.rbegin(); item != next.rend(); ++item) pending.push_back(&*item);
    }
  }
}

}  // namespace

std::vector<size_t> positional_inputs(const runtime::Entry& entry) {
  const nlohmann::json structure =
      nlohmann::json::parse(without_non_finite_numbers(entry.call_structure), nullptr, false);
  std::vector<size_t> inputs;
  if (!structure.contains("positional")) {
    inputs.resize(entry.inputs.size());
    std::iota(inputs.begin(), inputs.end(), 0);
    return inputs;
  }
  constexpr const char* misfit = "the call structure of '{}' does not fit its inputs; name each input";
  try {
    append_inputs(structure.at("args"), inputs);
    for (const nlohmann::json& name : structure.at("positional"))
      append_inputs(structure.at("kwargs").at(name.get<std::string>()), inputs);
  } catch (const nlohmann::json::exception&) {
    fail(misfit, escaped(entry.name));
  }
  require(std::ranges::all_of(inputs, [&](size_t i) { return i < entry.inputs.size(); }), misfit,
          escaped(entry.name));
  return inputs;
}

}  // namespace wootz::cli
