#include "frontends/pt2/schema.hpp"

#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace wootz::pt2 {
namespace {

using Json = simdjson::dom::element;
using JsonArray = simdjson::dom::array;
using JsonObject = simdjson::dom::object;
using Kind = Argument::Kind;

constexpr int64_t schema_major_version = 8;
static_assert(limits::json_nesting == simdjson::DEFAULT_MAX_DEPTH);

std::string text_of(Json json) { return std::string(json.get_string().value()); }

// A field that is present and not null.
std::optional<Json> field(Json object, std::string_view key) {
  Json value;
  if (object[key].get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
  return value;
}

std::string text_or_empty(Json object, std::string_view key) {
  const std::optional<Json> value = field(object, key);
  return value ? text_of(*value) : "";
}

// A union is an object with one field.
simdjson::dom::key_value_pair alternative(Json json) {
  const JsonObject object = json;
  if (object.size() != 1) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
  return *object.begin();
}

template <class Parse>
auto list_of(Json json, Parse parse) {
  std::vector<decltype(parse(json))> items;
  const JsonArray array = json;
  items.reserve(array.size());
  for (const Json item : array) items.push_back(parse(item));
  return items;
}

SymInt parse_sym_int(Json json) {
  const auto [tag, value] = alternative(json);
  if (tag == "as_bool") return {.value = value.get_bool().value() ? 1 : 0};
  if (tag != "as_expr") return {.value = value.get_int64()};
  SymInt result{.expression = text_of(value["expr_str"])};
  if (value["hint"]["as_int"].get(result.value) != simdjson::SUCCESS) result.value = 0;
  return result;
}

void parse_scalar_type(int64_t code, TensorMeta& meta) {
  using enum DType;
  constexpr std::pair<int64_t, DType> codes[] = {{1, u8},  {2, i8},  {3, i16}, {4, i32},      {5, i64},
                                                 {6, f16}, {7, f32}, {8, f64}, {12, boolean}, {13, bf16}};
  for (const auto& [known, dtype] : codes) {
    if (code != known) continue;
    meta.dtype = dtype;
    return;
  }
  if (code >= 9 && code <= 11) {
    meta.unsupported = "complex";
    meta.is_complex = true;
    meta.dtype = std::array{f16, f32, f64}[code - 9];
  } else if (code >= 29 && code <= 33) {
    meta.unsupported = "float8";
  } else if (code == 28 || code == 34 || code == 35) {
    meta.unsupported = "uint16, uint32 and uint64";
  } else {
    meta.unsupported = fmt::format("scalar type {}", code);
  }
}

// A symbolic extent counts as 1, and so does 0, since strides are products of the others.
void check_limits(const std::vector<SymInt>& sizes) {
  require(sizes.size() <= limits::rank, "a tensor has {} axes, and Wootz takes at most {}", sizes.size(),
          limits::rank);
  int64_t room = limits::tensor_elements;
  for (const SymInt& extent : sizes) {
    if (extent.expression.empty()) room /= std::max<int64_t>(extent.value, 1);
  }
  require(room > 0, "a tensor has more than {} elements, which is the most that Wootz takes",
          limits::tensor_elements);
}

TensorMeta parse_tensor_meta(Json json) {
  constexpr int64_t strided_layout = 7;
  TensorMeta meta{.sizes = list_of(json["sizes"], parse_sym_int),
                  .strides = list_of(json["strides"], parse_sym_int),
                  .storage_offset = parse_sym_int(json["storage_offset"])};
  check_limits(meta.sizes);
  parse_scalar_type(json["dtype"], meta);
  if (Json type; json["device"]["type"].get(type) == simdjson::SUCCESS) meta.device = text_of(type);
  if (json["layout"].get_int64().value() != strided_layout || meta.strides.size() != meta.sizes.size()) {
    meta.unsupported = "sparse and mkldnn";
    meta.is_complex = false;
  }
  return meta;
}

double parse_real(Json json) {
  if (!json.is_string()) return json.get_double();
  const std::string text = text_of(json);
  if (text == "Infinity") return INFINITY;
  if (text == "-Infinity") return -INFINITY;
  if (text == "NaN") return NAN;
  throw simdjson::simdjson_error(simdjson::NUMBER_ERROR);
}

FxGraph parse_graph(Json json);
Argument parse_argument(Json json);

Argument parse_tagged(std::string_view tag, Json value) {
  const auto symbolic = [&](Kind kind) -> Argument {
    const auto [inner_tag, inner] = alternative(value);
    return inner_tag == "as_name" ? Argument{.kind = kind, .name = text_of(inner)}
                                  : parse_tagged(inner_tag, inner);
  };
  if (tag == "as_none") return {};
  if (tag == "as_tensor") return {.kind = Kind::tensor, .name = text_of(value["name"])};
  if (tag == "as_bool") return {.kind = Kind::boolean, .integer = value.get_bool().value() ? 1 : 0};
  if (tag == "as_int" && !value.is_int64()) return parse_tagged("as_float", value);
  if (tag == "as_int") return {.kind = Kind::integer, .integer = value.get_int64()};
  if (tag == "as_float") return {.kind = Kind::real, .real = parse_real(value)};
  if (tag == "as_complex") {
    return {.kind = Kind::complex, .real = parse_real(value["real"]), .imag = parse_real(value["imag"])};
  }
  if (tag == "as_string") return {.kind = Kind::string, .text = text_of(value)};
  if (tag == "as_memory_format") return {.kind = Kind::other, .integer = value.get_int64()};
  if (tag == "as_scalar_type") {
    TensorMeta meta;
    parse_scalar_type(value.get_int64(), meta);
    return {.kind = Kind::other,
            .dtype = meta.unsupported.empty() ? std::optional(meta.dtype) : std::nullopt};
  }
  if (tag == "as_sym_bool") return symbolic(Kind::boolean);
  if (tag == "as_sym_int") return symbolic(Kind::integer);
  if (tag == "as_sym_float") return symbolic(Kind::real);
  if (tag == "as_optional_tensor") return parse_argument(value);
  if (tag == "as_graph") {
    return {.kind = Kind::graph, .graph = std::make_shared<FxGraph>(parse_graph(value["graph"]))};
  }
  if (!value.is_array() || !tag.ends_with('s')) return {.kind = Kind::other};
  // "as_ints" is a list of "as_int".
  tag.remove_suffix(1);
  const auto parse_item = [tag](Json item) {
    return item.is_array() ? Argument{.kind = Kind::other} : parse_tagged(tag, item);
  };
  return {.kind = Kind::list, .items = list_of(value, parse_item)};
}

Argument parse_argument(Json json) {
  const auto [tag, value] = alternative(json);
  return parse_tagged(tag, value);
}

FxNode parse_node(Json json) {
  FxNode node{.name = text_or_empty(json, "name"),
              .target = text_of(json["target"]),
              .stack_trace = text_or_empty(json["metadata"], "stack_trace"),
              .module_stack = text_or_empty(json["metadata"], "nn_module_stack")};
  constexpr std::string_view prefix = "torch.ops.";
  if (node.target.starts_with(prefix)) node.target.erase(0, prefix.size());
  node.inputs = list_of(json["inputs"], [](Json input) {
    return NamedArgument{text_of(input["name"]), parse_argument(input["arg"])};
  });
  for (Argument& output : list_of(json["outputs"], parse_argument)) {
    if (output.kind == Kind::list) {
      std::ranges::move(output.items, std::back_inserter(node.outputs));
    } else if (output.kind != Kind::none) {
      node.outputs.push_back(std::move(output));
    }
  }
  if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0].name;
  return node;
}

FxGraph parse_graph(Json json) {
  FxGraph graph{.inputs = list_of(json["inputs"], parse_argument),
                .outputs = list_of(json["outputs"], parse_argument),
                .nodes = list_of(json["nodes"], parse_node)};
  for (const auto [name, value] : JsonObject(json["tensor_values"])) {
    const TensorMeta& meta = graph.tensors.emplace(name, parse_tensor_meta(value)).first->second;
    if (!meta.is_complex) continue;
    TensorMeta of_part = meta;
    of_part.unsupported.clear();
    of_part.is_complex = false;
    for (const Part part : {Part::real, Part::imag})
      graph.tensors.emplace(part_name(std::string(name), part), of_part);
  }
  for (const char* table : {"sym_int_values", "sym_bool_values"}) {
    for (const auto [name, number] : JsonObject(json[table]))
      graph.numbers.emplace(name, parse_sym_int(number));
  }
  return graph;
}

Role parse_role(Json json) {
  const auto [kind, details] = alternative(json);
  Role role{.kind = std::string(kind)};
  for (const auto [key, value] : JsonObject(details)) {
    if (key.ends_with("name")) role.target = text_of(value);
  }
  return role;
}

Argument parse_key(Json json) {
  if (json.is_null()) return {};
  if (json.is_bool()) return parse_tagged("as_bool", json);
  if (json.is_string()) return parse_tagged("as_string", json);
  require(json.is_number(), "the model takes or returns a dict with a key that is not a string or a number");
  return parse_tagged(json.is_int64() ? "as_int" : "as_float", json);
}

// A dict or a ModelOutput keeps its keys as JSON text; a dataclass, as [fields, fields that are None].
std::optional<std::vector<Argument>> parse_keys(Json context, std::string_view type) {
  simdjson::dom::parser parser;
  if (context.is_string()) {
    const std::string text = text_of(context);
    if (parser.parse(text).get(context) != simdjson::SUCCESS) return std::nullopt;
  }
  if (type == "collections.defaultdict") context = context["dict_context"];
  if (!context.is_array()) return std::nullopt;
  if (!type.empty() && context.at(0).is_array()) context = context.at(0);
  return list_of(context, parse_key);
}

// An export names PyTorch's own result types, but not their fields.
bool has_values_and_indices(std::string_view type) {
  constexpr std::string_view prefix = "torch.return_types.";
  constexpr std::string_view names[] = {"sort", "topk", "kthvalue", "median", "nanmedian",
                                        "mode", "min",  "max",      "cummin", "cummax"};
  return type.starts_with(prefix) && std::ranges::count(names, type.substr(prefix.size())) != 0;
}

Tree parse_tree(Json json, Json module) {
  if (!field(json, "type")) return {};
  const std::string type = text_of(json["type"]);
  Tree tree{.kind = Tree::Kind::tuple};
  tree.children = list_of(json["children_spec"], [&](Json child) { return parse_tree(child, module); });
  if (!type.starts_with("builtins.") && !type.starts_with("torch.fx.immutable_collections."))
    tree.type = type;

  if (tree.type.empty() && type.ends_with("list")) {
    tree.kind = Tree::Kind::list;
  } else if (type == "collections.namedtuple") {
    tree.type = text_of(json["context"]);
    tree.keys = list_of(module["treespec_namedtuple_fields"][tree.type]["field_names"], parse_key);
  } else if (has_values_and_indices(type)) {
    tree.keys = {{.kind = Argument::Kind::string, .text = "values"},
                 {.kind = Argument::Kind::string, .text = "indices"}};
  } else if (auto keys = parse_keys(json["context"], tree.type)) {
    tree.kind = Tree::Kind::dict;
    tree.keys = std::move(*keys);
  }
  const bool keyed = tree.kind == Tree::Kind::dict || !tree.keys.empty();
  require(!keyed || tree.keys.size() == tree.children.size(),
          "the model takes or returns a {}, which is not supported; use tensors, tuples, lists and dicts",
          escaped(type));
  return tree;
}

void parse_call_signature(Json module, ExportedProgram& program) {
  const Json signature = module["module_call_graph"].at(0)["signature"];
  const auto tree_at = [&](std::string_view key) {
    simdjson::dom::parser parser;
    return parse_tree(parser.parse(text_of(signature[key])).at(1), module);
  };
  Tree inputs = tree_at("in_spec");
  require(inputs.children.size() == 2 && inputs.children[1].kind == Tree::Kind::dict,
          "the archive is damaged: its inputs are not a pair of args and kwargs");
  program.args = std::move(inputs.children[0]);
  program.kwargs = std::move(inputs.children[1]);
  program.result = tree_at("out_spec");
  if (const auto names = field(signature, "forward_arg_names"))
    program.argument_names = list_of(*names, text_of);
  simdjson::dom::parser parser;
  std::string_view custom;
  Json keywords;
  if (module["metadata"]["custom"].get(custom) == simdjson::SUCCESS &&
      parser.parse(custom.data(), custom.size())["wootz_positional_keywords"].get(keywords) ==
          simdjson::SUCCESS)
    program.positional_keywords = list_of(keywords, text_of);
}

std::vector<RangeConstraint> parse_ranges(Json json) {
  std::vector<RangeConstraint> ranges;
  for (const auto [expression, range] : JsonObject(json)) {
    RangeConstraint& constraint = ranges.emplace_back(RangeConstraint{std::string(expression)});
    // A bound beyond int64 is none.
    if (const auto min = field(range, "min_val"); min && min->is_int64())
      constraint.min = min->get_int64().value();
    if (const auto max = field(range, "max_val"); max && max->is_int64())
      constraint.max = max->get_int64().value();
  }
  return ranges;
}

ExportedProgram parse_exported_program(Json json) {
  const int64_t version = json["schema_version"]["major"];
  require(version == schema_major_version,
          "the export has schema version {}, and Wootz reads version {}; save it with another PyTorch",
          version, schema_major_version);
  const Json module = json["graph_module"];
  ExportedProgram program{.graph = parse_graph(module["graph"]),
                          .input_roles = list_of(module["signature"]["input_specs"], parse_role),
                          .output_roles = list_of(module["signature"]["output_specs"], parse_role)};
  require(program.input_roles.size() == program.graph.inputs.size() &&
              program.output_roles.size() == program.graph.outputs.size(),
          "the archive is damaged: its signature does not match its graph");
  parse_call_signature(module, program);
  program.ranges = parse_ranges(json["range_constraints"]);
  if (const auto guards = field(json, "guards_code")) program.guards = list_of(*guards, text_of);
  return program;
}

Payloads parse_payload_config(Json json) {
  Payloads payloads;
  for (const auto [name, entry] : JsonObject(json["config"])) {
    Payload payload{.member = text_of(entry["path_name"])};
    if (!entry["use_pickle"].get_bool().value()) payload.meta = parse_tensor_meta(entry["tensor_meta"]);
    payloads.emplace(name, std::move(payload));
  }
  return payloads;
}

// Python writes integers of any size, such as the bound of a product of sizes. This makes floats of the long
// ones.
std::string with_long_integers_as_floats(std::string_view json) {
  constexpr size_t always_fits = 18;
  std::string text;
  bool in_string = false;
  for (size_t i = 0; i < json.size();) {
    const size_t end = in_string ? i : std::min(json.find_first_not_of("0123456789+-.eE", i), json.size());
    const std::string_view token = json.substr(i, end > i ? end - i : json[i] == '\\' ? 2 : 1);
    int64_t ignored = 0;
    in_string ^= token == "\"";
    text += token;
    if (token.size() > always_fits && token.find_first_of(".eE") == token.npos &&
        std::from_chars(token.data(), token.data() + token.size(), ignored).ec ==
            std::errc::result_out_of_range) {
      text += ".0";
    }
    i += token.size();
  }
  return text;
}

template <class Parse>
auto parse_document(std::string_view text, std::string_view what, Parse parse) {
  try {
    simdjson::dom::parser parser;
    const simdjson::simdjson_result<Json> document = parser.parse(text.data(), text.size());
    if (document.error() == simdjson::SUCCESS) return parse(document.value_unsafe());
    return parse(parser.parse(with_long_integers_as_floats(text)));
  } catch (const simdjson::simdjson_error& error) {
    require(error.error() != simdjson::DEPTH_ERROR, "the archive's {} is nested more than {} deep", what,
            limits::json_nesting);
    fail("the archive is damaged: its {} is not as torch.export.save writes it ({})", what, error.what());
  }
}

}  // namespace

ExportedProgram parse_program(std::string_view json) {
  return parse_document(json, "graph", parse_exported_program);
}

ExportedProgram parse_bare_graph(std::string_view json) {
  return parse_document(json, "graph", [](Json root) {
    return ExportedProgram{.graph = parse_graph(root["graph"]),
                           .ranges = parse_ranges(root["range_constraints"])};
  });
}

Payloads parse_payloads(std::string_view json) {
  return parse_document(json, "weight list", parse_payload_config);
}

}  // namespace wootz::pt2
