#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.hpp"
#include "base/text_map.hpp"

// What we use of the JSON documents in an archive. PyTorch defines them in torch/_export/serde/schema.py.

namespace wootz::pt2 {

struct SymInt {
  std::string expression;  // In sympy's srepr form. Empty for a plain number.
  int64_t value = 0;       // Of an expression: its value on the example inputs, or 0 if it had none.
};

struct TensorMeta {
  DType dtype = DType::f32;
  std::string unsupported;  // The dtype or layout, if it is one that we do not have.
  bool is_complex = false;  // It is unsupported too, and `dtype` is that of its parts.
  std::vector<SymInt> sizes;
  std::vector<SymInt> strides;
  SymInt storage_offset;
  std::string device;  // "cpu", "cuda". It only tells a move, which copies, from none.
};

enum class Part : uint8_t { real, imag };
// The name under which FxGraph::tensors has one part of a complex tensor, as a real tensor with the same
// sizes and strides.
inline std::string part_name(const std::string& name, Part part) {
  return name + (part == Part::real ? ".real" : ".imag");
}

struct FxGraph;

struct Argument {
  enum class Kind : uint8_t { none, tensor, boolean, integer, real, complex, string, list, graph, other };

  Kind kind = Kind::none;
  std::string name;  // Of a tensor, or of a number that is not a literal.
  int64_t integer = 0;
  double real = 0;
  double imag = 0;
  std::string text;
  std::vector<Argument> items;
  std::shared_ptr<const FxGraph> graph;
  std::optional<DType> dtype;  // If it names one that we have.
};

struct NamedArgument {
  std::string name;
  Argument value;
};

struct FxNode {
  std::string name;
  std::string target;  // "aten.add.Tensor", "_operator.mul"
  std::vector<NamedArgument> inputs;
  std::vector<Argument> outputs;  // With lists flattened.
  std::string stack_trace;
  std::string module_stack;
};

struct FxGraph {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<FxNode> nodes;
  TextMap<TensorMeta> tensors;
  TextMap<SymInt> numbers;  // Symbolic ints and bools.
};

// What an input or output of the graph is for.
struct Role {
  std::string kind;    // "user_input", "parameter", "buffer_mutation"
  std::string target;  // The weight that an input holds, or the weight or input that an output overwrites.
};

// How Python nests values.
struct Tree {
  enum class Kind : uint8_t { leaf, tuple, list, dict };

  Kind kind = Kind::leaf;
  std::string type;            // Of a class other than the plain container.
  std::vector<Argument> keys;  // Of a dict, or the fields of a named tuple.
  std::vector<Tree> children;
};

struct RangeConstraint {
  std::string expression;  // "s0", "2*s0 + 1"
  std::optional<int64_t> min;
  std::optional<int64_t> max;
};

struct ExportedProgram {
  FxGraph graph;
  std::vector<Role> input_roles;   // One for each input of the graph.
  std::vector<Role> output_roles;  // One for each output.
  Tree args;                       // A tuple.
  Tree kwargs;                     // A dict.
  Tree result;
  std::vector<std::string> argument_names;  // Of `args`, then `kwargs`. It may be short.
  // Those of `kwargs` that come right after `args` in the signature of `forward`. Only wootz.compile knows.
  std::optional<std::vector<std::string>> positional_keywords;
  std::vector<RangeConstraint> ranges;
  std::vector<std::string> guards;  // Python expressions.
};

struct Payload {
  std::string member;              // Tensors that share a storage share a member.
  std::optional<TensorMeta> meta;  // A pickled object has none.
};
using Payloads = TextMap<Payload>;

// These throw Error for a document of another form.
ExportedProgram parse_program(std::string_view json);
// {"graph": ..., "range_constraints": ...}, each as in an export. The result has no roles and no trees.
ExportedProgram parse_bare_graph(std::string_view json);
Payloads parse_payloads(std::string_view json);

}  // namespace wootz::pt2
