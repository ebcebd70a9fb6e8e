#include "frontends/pt2/signature.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/error.hpp"

namespace wootz::pt2 {
namespace {

using Kind = Argument::Kind;

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    const bool plain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\';
    json += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return json + "\"";
}

// As Python's json module writes it.
std::string json_constant(const Argument& value) {
  switch (value.kind) {
    case Kind::none: return "null";
    case Kind::boolean: return value.integer != 0 ? "true" : "false";
    case Kind::integer: return std::to_string(value.integer);
    case Kind::string: return json_string(value.text);
    case Kind::real: {
      if (std::isnan(value.real)) return "NaN";
      if (std::isinf(value.real)) return value.real > 0 ? "Infinity" : "-Infinity";
      const std::string digits = fmt::format("{}", value.real);
      return digits.find_first_of(".e") == digits.npos ? digits + ".0" : digits;
    }
    default: fail("the model takes or returns something other than tensors, numbers, strings and None");
  }
}

std::string key_text(const Argument& key) { return key.kind == Kind::string ? key.text : json_constant(key); }

void append_item(std::string& list, const std::string& item) { list += (list.empty() ? "" : ",") + item; }

// Writes trees as JSON, and hands out the leaves in order.
class TreeWriter {
 public:
  struct Leaf {
    const Argument* value;
    InputPath path;
    std::string key;  // In the dict or named tuple that holds it, if that is a string.
  };

  TreeWriter(const std::vector<Argument>& values, const std::vector<Role>& roles) {
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string& kind = roles[i].kind;
      if (kind == "user_input" || kind == "constant_input" || kind == "user_output")
        leaves_.push_back({&values[i]});
    }
  }

  std::string write(const Tree& tree, const InputPath& path, const std::string& key = "") {
    if (tree.kind == Tree::Kind::leaf) return write_leaf(path, key);
    const bool dict = tree.kind == Tree::Kind::dict;
    std::string items;
    std::string fields;
    for (size_t i = 0; i < tree.children.size(); ++i) {
      const bool keyed = !tree.keys.empty();
      InputPath child_path = path;
      child_path.push_back(keyed ? key_text(tree.keys[i]) : std::to_string(i));
      const std::string child = write(tree.children[i], child_path, keyed ? tree.keys[i].text : "");
      append_item(items, dict ? fmt::format("[{},{}]", json_constant(tree.keys[i]), child) : child);
      if (keyed && !dict) append_item(fields, json_constant(tree.keys[i]));
    }
    const char* sequence = tree.kind == Tree::Kind::list ? "list" : "tuple";
    std::string json = fmt::format(R"({{"{}":[{}])", dict ? "dict" : sequence, items);
    if (!fields.empty()) json += fmt::format(R"(,"fields":[{}])", fields);
    if (!tree.type.empty()) json += fmt::format(R"(,"type":{})", json_string(tree.type));
    return json + "}";
  }

  const std::vector<Leaf>& finish() const {
    require(next_ == leaves_.size(), "{}", mismatch);
    return leaves_;
  }

 private:
  static constexpr const char* mismatch =
      "the archive is damaged: its call signature does not match its graph";

  std::string write_leaf(const InputPath& path, const std::string& key) {
    require(next_ < leaves_.size(), "{}", mismatch);
    Leaf& leaf = leaves_[next_++];
    leaf.path = path;
    leaf.key = key;
    const Argument& value = *leaf.value;
    if (value.name.empty()) return fmt::format(R"({{"constant":{}}})", json_constant(value));
    require(value.kind == Kind::tensor || value.kind == Kind::integer,
            "the model takes or returns `{}`, a dynamic float or bool; make it a tensor",
            escaped(value.name));
    return fmt::format(R"({{"{}":{}}})", value.kind == Kind::tensor ? "tensor" : "int", numbered_++);
  }

  std::vector<Leaf> leaves_;
  size_t next_ = 0;
  size_t numbered_ = 0;
};

std::vector<Signature::Output> name_outputs(const std::vector<TreeWriter::Leaf>& leaves) {
  std::vector<Signature::Output> outputs;
  for (const TreeWriter::Leaf& leaf : leaves) {
    if (!leaf.value->name.empty()) outputs.push_back({leaf.key, leaf.value});
  }
  std::unordered_set<std::string> taken;
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::string& name = outputs[i].name;
    if (name.empty()) name = outputs.size() == 1 ? "output" : fmt::format("output_{}", i);
    while (!taken.insert(name).second) name += fmt::format("_{}", i);
  }
  return outputs;
}

// A guard goes through the parameters of `forward`, while an export names what was passed: an item of *rest
// is "rest_0", and an item of **options has only its key. Dynamo's guards number the leaves instead.
std::vector<InputPath> spellings(const InputPath& path) {
  std::vector<InputPath> paths{path};
  if (path.size() < 2) return paths;
  InputPath tail(path.begin() + 1, path.end());
  paths.push_back(tail);
  tail[0] = path[0] + "_" + path[1];
  paths.insert(paths.begin() + 1, tail);
  return paths;
}

// The field that says which keyword arguments a call may pass by position, if there are any keywords.
std::string positional_field(const ExportedProgram& program) {
  const std::vector<Argument>& keywords = program.kwargs.keys;
  if (keywords.empty()) return "";
  std::string names;
  if (program.positional_keywords) {
    for (const std::string& name : *program.positional_keywords) append_item(names, json_string(name));
  } else if (program.args.children.empty() && keywords.size() == 1) {
    names = json_string(key_text(keywords[0]));  // It cannot be taken for another.
  }
  return fmt::format(R"("positional":[{}],)", names);
}

}  // namespace

Signature::Signature(const ExportedProgram& program) {
  TreeWriter inputs(program.graph.inputs, program.input_roles);
  std::string args;
  for (size_t i = 0; i < program.args.children.size(); ++i) {
    const std::string name = i < program.argument_names.size() ? program.argument_names[i] : "";
    append_item(args, inputs.write(program.args.children[i], {name}));
  }
  std::string kwargs;
  for (size_t i = 0; i < program.kwargs.children.size(); ++i) {
    const std::string name = key_text(program.kwargs.keys[i]);
    append_item(kwargs, json_string(name) + ":" + inputs.write(program.kwargs.children[i], {name}));
  }
  for (const TreeWriter::Leaf& leaf : inputs.finish()) inputs_.emplace_back(leaf.path, leaf.value);

  TreeWriter results(program.graph.outputs, program.output_roles);
  const std::string result = results.write(program.result, {});
  outputs_ = name_outputs(results.finish());
  call_structure_ = fmt::format(R"({{"args":[{}],"kwargs":{{{}}},{}"result":{}}})", args, kwargs,
                                positional_field(program), result);
}

const Argument& Signature::input_at(const InputPath& path) const {
  for (const InputPath& spelling : spellings(path)) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (spelling == inputs_[i].first || spelling == InputPath{"flat_args", std::to_string(i)}) {
        return *inputs_[i].second;
      }
    }
  }
  fail("it names something that is not an input");
}

}  // namespace wootz::pt2
