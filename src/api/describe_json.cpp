#include <nlohmann/json.hpp>

#include "api/describe.hpp"
#include "api/memory_need.hpp"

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

Json memory_json(const std::optional<WorkingMemory>& memory) {
  if (!memory) return nullptr;
  return {{"arena_bytes", memory->arena_bytes}, {"scratch_bytes", memory->scratch_bytes}};
}

Json attachment_json(const runtime::Attachment& attachment) {
  return {{"name", attachment.name}, {"bytes", attachment.bytes.size()}};
}

Json entry_json(const runtime::Entry& entry) {
  return {{"name", entry.name},
          {"inputs", list(entry.inputs, input_json)},
          {"outputs", list(entry.outputs, output_json)},
          {"guards", list(entry.guards, [](const runtime::Guard& guard) { return guard.text; })},
          {"least_memory", memory_json(working_memory(entry, &runtime::Axis::min))},
          {"most_memory", memory_json(working_memory(entry, &runtime::Axis::max))},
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
                  {"state_bytes", state_bytes(program)},
                  {"attachments", list(program.attachments, attachment_json)},
                  {"kernels", program.kernels.size()},
                  {"targets", list(program.code, code_json)}});
}

}  // namespace wootz::api
