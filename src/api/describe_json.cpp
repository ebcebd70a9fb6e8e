#include <nlohmann/json.hpp>

#include "api/describe.hpp"

namespace wootz::api {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

template <class T, class Convert>
Json list(const std::vector<T>& items, const Convert& convert) {
  Json json = Json::array();
  for (const T& item : items) json.push_back(convert(item));
  return json;
}

Json axis_json(const runtime::Axis& axis) {
  if (axis.min == axis.max) return axis.min;
  return {{"size", axis.text}, {"min", axis.min}, {"max", axis.max == INT64_MAX ? Json() : Json(axis.max)}};
}

Json output_json(const runtime::Port& port) {
  return {{"name", port.name}, {"dtype", to_string(port.dtype)}, {"shape", list(port.axes, axis_json)}};
}

Json input_json(const runtime::Port& port) {
  Json json = output_json(port);
  json["mutated"] = port.mutated;
  return json;
}

Json entry_json(const runtime::Entry& entry) {
  return {{"name", entry.name},
          {"inputs", list(entry.inputs, input_json)},
          {"outputs", list(entry.outputs, output_json)},
          {"guards", list(entry.guards, [](const runtime::Guard& guard) { return guard.text; })},
          {"steps", entry.steps.size()}};
}

Json state_json(const runtime::State& state) {
  return {{"name", state.name}, {"dtype", to_string(state.dtype)}, {"shape", state.shape}};
}

Json code_json(const runtime::Code& code) {
  return {{"name", to_string(code.target)},
          {"code_bytes", code.shared_object.size()},
          {"runs_here", host_runs(code.target)}};
}

}  // namespace

std::string describe_as_json(const runtime::Program& program) {
  return text_of({{"entries", list(program.entries, entry_json)},
                  {"state", list(program.states, state_json)},
                  {"weight_bytes", weight_bytes(program)},
                  {"kernels", program.kernels.size()},
                  {"targets", list(program.code, code_json)}});
}

}  // namespace wootz::api
