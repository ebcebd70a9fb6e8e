#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.hpp"

// An ONNX file as it is written. The structs have the names of the messages in onnx.proto.

namespace wootz::onnx {

// With the numbers of TensorProto.DataType. A file may hold later ones.
enum class ElementType : int32_t {
  undefined,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8e4m3fn,
  float8e4m3fnuz,
  float8e5m2,
  float8e5m2fnuz,
  uint4,
  int4,
  float4e2m1,
  float8e8m0,
  uint2,
  int2,
  float6e2m3,
  float6e3m2,
};
ElementType element_type_numbered(int64_t number);
// "float32", "int4", or "type 40" for a later one.
std::string to_string(ElementType type);
// 0 for strings, and for a type that is not known.
int bit_size(ElementType type);

struct TensorProto {
  std::string name;
  ElementType type = ElementType::undefined;
  std::vector<int64_t> shape;
  // Laid out as raw_data is, wherever the file had them, and aligned to an element. Their number fits the
  // shape. A sparse tensor has been made dense, and a type without a bit_size() has none.
  Bytes bytes;
};

struct Dimension {
  std::optional<int64_t> value;  // Never negative.
  std::string name;              // Without a value or a name, it is unknown.
};

struct ValueInfoProto {
  enum class Kind : uint8_t { unknown, tensor, sparse_tensor, sequence, map, optional, opaque };

  std::string name;
  Kind kind = Kind::unknown;
  // For a sequence or an optional, those of the tensors in it.
  ElementType type = ElementType::undefined;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto;

struct AttributeProto {
  std::string name;
  std::string reference;  // In a function: the caller's attribute that gives the value.
  // The first stands for a reference, or for a kind that no supported operator has.
  std::variant<std::monostate, int64_t, float, std::string, TensorProto, std::shared_ptr<const GraphProto>,
               std::vector<int64_t>, std::vector<float>, std::vector<std::string>, ValueInfoProto>
      value;
};

// Throughout, the domain "ai.onnx" is written "".
struct NodeProto {
  std::string name;
  std::string op_type;
  std::string domain;
  std::string overload;
  // An empty name leaves one out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<AttributeProto> attributes;
  std::map<std::string, std::string> metadata;
  std::string doc_string = {};
};

struct GraphProto {
  std::string name;
  // Sorted, so that each follows those whose results it or its subgraphs read.
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::string doc_string = {};
};

// The version of each domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

struct FunctionProto {
  std::string name;
  std::string domain;
  std::string overload;
  GraphProto body;  // Its inputs and outputs have only names.
  std::vector<AttributeProto> default_attributes;
  Opsets opsets;
};

struct ModelProto {
  std::string producer;
  std::string domain;
  int64_t version = 0;
  std::string doc_string;
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  std::map<std::string, std::string> metadata;
};

}  // namespace wootz::onnx
