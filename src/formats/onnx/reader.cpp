#include "formats/onnx/reader.hpp"

#include <algorithm>
#include <set>

#include "base/unaligned.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/limits.hpp"
#include "formats/onnx/node_order.hpp"
#include "formats/onnx/tensor_reader.hpp"

// The numbers of the fields are those of onnx.proto.

namespace wootz::onnx {
namespace {

using Message = std::string_view;

// AttributeProto.AttributeType, less the lists of tensors, graphs and types, which no operator has.
enum class AttributeType : int64_t {
  undefined,
  real,
  integer,
  text,
  tensor,
  graph,
  reals,
  integers,
  texts,
  sparse_tensor = 11,
  type = 13,
};

std::string domain_named(std::string_view name) { return std::string(name == "ai.onnx" ? "" : name); }

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: domain = domain_named(fields.bytes()); break;
      case 2: version = fields.integer(); break;
      default: fields.skip();
    }
  }
  opsets[domain] = version;  // The last counts, as in ONNX's own library.
}

// The last field of a message that has this number.
std::optional<Message> find_field(Message message, uint32_t number) {
  std::optional<Message> found;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == number) {
      found = fields.bytes();
    } else {
      fields.skip();
    }
  }
  return found;
}

Dimension read_dimension(Message message) {
  Dimension dimension;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: dimension = {.value = fields.integer()}; break;
      case 2: dimension = {.name = std::string(fields.bytes())}; break;
      default: fields.skip();
    }
  }
  // Some exporters write -1 for a size that is unknown.
  return dimension.value.value_or(0) < 0 ? Dimension() : dimension;
}

// Only the fields of the model itself run to the end of the file, so only there is damage a truncation.
void require_whole(Message file) {
  try {
    for (Fields fields(file); fields.next();) fields.skip();
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the file is truncated: it ends after {} bytes, within the model; download or save it again",
         file.size());
  }
}

class ModelReader {
 public:
  ModelReader(const Bytes& file, const std::optional<std::string>& path) : tensors_(file, path) {}

  ModelProto read(Message message) {
    ModelProto model;
    std::optional<Message> graph;
    for (Fields fields(message); next(fields);) {
      switch (fields.number()) {
        case 2: model.producer = fields.bytes(); break;
        case 4: model.domain = fields.bytes(); break;
        case 5: model.version = fields.integer(); break;
        case 6: model.doc_string = fields.bytes(); break;
        case 7: fields.message_into(graph); break;
        case 8: read_opset(fields.bytes(), model.opsets); break;
        case 14: fields.entry_into(model.metadata); break;
        case 25: model.functions.push_back(read_function(fields.bytes())); break;
        default: fields.skip();
      }
    }
    if (!graph || model.opsets.empty())
      fail("the file is truncated: it has no {}; download or save it again", graph ? "opset" : "graph");
    require_closed(read_graph(*graph, model.graph));
    return model;
  }

 private:
  void count_item() {
    require(++items_ <= limits::onnx_items, "it has more than {} nodes, names and attributes",
            limits::onnx_items);
  }

  bool next(Fields& fields) {
    count_item();
    return fields.next();
  }

  static void require_closed(const Names& outer) {
    if (!outer.empty()) fail("the file is damaged: nothing gives the tensor '{}'", escaped(outer[0]));
  }

  // Gives the names that it reads from the graphs around it.
  Names read_graph(Message message, GraphProto& graph) {
    require(depth_++ <= limits::loop_nesting, "its subgraphs nest more than {} deep", limits::loop_nesting);
    std::vector<Names> captured;
    for (Fields fields(message); next(fields);) {
      switch (fields.number()) {
        case 1: graph.nodes.push_back(read_node(fields.bytes(), captured.emplace_back())); break;
        case 2: graph.name = fields.bytes(); break;
        case 5: graph.initializers.push_back(tensors_.dense(fields.bytes())); break;
        case 10: graph.doc_string = fields.bytes(); break;
        case 11: graph.inputs.push_back(read_value_info(fields.bytes())); break;
        case 12: graph.outputs.push_back(read_value_info(fields.bytes())); break;
        case 15: graph.initializers.push_back(tensors_.sparse(fields.bytes())); break;
        default: fields.skip();
      }
    }
    --depth_;
    return sort_nodes(graph, captured);
  }

  FunctionProto read_function(Message message) {
    FunctionProto function;
    GraphProto& body = function.body;
    std::vector<Names> captured;
    Names by_defaults;
    for (Fields fields(message); next(fields);) {
      switch (fields.number()) {
        case 1: function.name = fields.bytes(); break;
        case 4: body.inputs.push_back({.name = std::string(fields.bytes())}); break;
        case 5: body.outputs.push_back({.name = std::string(fields.bytes())}); break;
        case 7: body.nodes.push_back(read_node(fields.bytes(), captured.emplace_back())); break;
        case 9: read_opset(fields.bytes(), function.opsets); break;
        case 10: function.domain = domain_named(fields.bytes()); break;
        case 11: function.default_attributes.push_back(read_attribute(fields.bytes(), by_defaults)); break;
        case 13: function.overload = fields.bytes(); break;
        default: fields.skip();
      }
    }
    require_closed(sort_nodes(body, captured));
    return function;
  }

  NodeProto read_node(Message message, Names& captured) {
    NodeProto node;
    for (Fields fields(message); next(fields);) {
      switch (fields.number()) {
        case 1: node.inputs.emplace_back(fields.bytes()); break;
        case 2: node.outputs.emplace_back(fields.bytes()); break;
        case 3: node.name = fields.bytes(); break;
        case 4: node.op_type = fields.bytes(); break;
        case 5: node.attributes.push_back(read_attribute(fields.bytes(), captured)); break;
        case 6: node.doc_string = fields.bytes(); break;
        case 7: node.domain = domain_named(fields.bytes()); break;
        case 8: node.overload = fields.bytes(); break;
        case 9: fields.entry_into(node.metadata); break;
        default: fields.skip();
      }
    }
    std::set<std::string_view> names;
    for (const AttributeProto& attribute : node.attributes) {
      if (!names.insert(attribute.name).second)
        fail("the file is damaged: a node has the attribute '{}' twice", escaped(attribute.name));
    }
    return node;
  }

  AttributeProto read_attribute(Message message, Names& captured) {
    using enum AttributeType;
    AttributeProto attribute;
    AttributeType declared = undefined;
    // The oldest files declare no type, and proto3 leaves out a value of zero.
    AttributeType present = undefined;
    float number = 0;
    int64_t whole = 0;
    std::optional<Message> body;
    std::vector<float> numbers;
    std::vector<int64_t> wholes;
    std::vector<std::string> strings;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 1: attribute.name = fields.bytes(); break;
        case 20: declared = static_cast<AttributeType>(fields.integer()); break;
        case 21: attribute.reference = fields.bytes(); break;
        case 2: present = real, number = fields.real(); break;
        case 3: present = integer, whole = fields.integer(); break;
        case 4: present = text, fields.message_into(body); break;
        case 5: present = tensor, fields.message_into(body); break;
        case 6: present = graph, fields.message_into(body); break;
        case 14: present = type, fields.message_into(body); break;
        case 22: present = sparse_tensor, fields.message_into(body); break;
        case 7: present = reals, append_floats(fields.fixed_width(sizeof(float)), numbers); break;
        case 8: present = integers, fields.each_integer([&](int64_t n) { wholes.push_back(n); }); break;
        case 9: present = texts, count_item(), strings.emplace_back(fields.bytes()); break;
        default: fields.skip();
      }
    }
    if (!attribute.reference.empty()) return attribute;
    switch (declared == undefined ? present : declared) {
      case undefined: break;
      case real: attribute.value = number; break;
      case integer: attribute.value = whole; break;
      case text: attribute.value = std::string(body.value_or("")); break;
      case tensor: attribute.value = tensors_.dense(body.value_or("")); break;
      case sparse_tensor: attribute.value = tensors_.sparse(body.value_or("")); break;
      case graph: attribute.value = read_subgraph(body.value_or(""), captured); break;
      case type: attribute.value = read_type(body.value_or("")); break;
      case reals: attribute.value = std::move(numbers); break;
      case integers: attribute.value = std::move(wholes); break;
      case texts: attribute.value = std::move(strings); break;
    }
    return attribute;
  }

  static void append_floats(std::string_view bytes, std::vector<float>& floats) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(float))
      floats.push_back(load_unaligned<float>(bytes.data() + at));
  }

  std::shared_ptr<const GraphProto> read_subgraph(Message message, Names& captured) {
    auto graph = std::make_shared<GraphProto>();
    std::ranges::move(read_graph(message, *graph), std::back_inserter(captured));
    return graph;
  }

  ValueInfoProto read_value_info(Message message) {
    ValueInfoProto info = read_type(find_field(message, 2).value_or(""));
    info.name = find_field(message, 1).value_or("");
    return info;
  }

  ValueInfoProto read_type(Message message) {
    using enum ValueInfoProto::Kind;
    constexpr std::pair<uint32_t, ValueInfoProto::Kind> kinds[] = {
        {1, tensor}, {4, sequence}, {5, map}, {7, opaque}, {8, sparse_tensor}, {9, optional}};
    ValueInfoProto info;
    // Down through sequences and optionals, to their tensors.
    for (std::optional<Message> type = message; type;) {
      const Message outer = *std::exchange(type, std::nullopt);
      for (const auto& [number, kind] : kinds) {
        const std::optional<Message> inner = find_field(outer, number);
        if (!inner) continue;
        if (info.kind == unknown) info.kind = kind;
        if (kind == tensor || kind == sparse_tensor) read_tensor_type(*inner, info);
        if (kind == sequence || kind == optional) type = find_field(*inner, 1);
      }
    }
    return info;
  }

  void read_tensor_type(Message message, ValueInfoProto& info) {
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 1: info.type = element_type_numbered(fields.integer()); break;
        case 2: info.shape = read_shape(fields.bytes()); break;
        default: fields.skip();
      }
    }
  }

  std::vector<Dimension> read_shape(Message message) {
    std::vector<Dimension> shape;
    for (Fields fields(message); next(fields);) {
      require(shape.size() < limits::rank, "an input or output has more than {} axes", limits::rank);
      if (fields.number() == 1) {
        shape.push_back(read_dimension(fields.bytes()));
      } else {
        fields.skip();
      }
    }
    return shape;
  }

  TensorReader tensors_;
  size_t items_ = 0;
  int depth_ = 0;
};

}  // namespace

bool is_model(std::string_view start, bool whole) {
  constexpr uint32_t message_fields[] = {2, 3, 4, 6, 7, 8, 14, 20, 25, 26};
  bool has_version = false;
  bool has_content = false;
  try {
    for (Fields fields(start); !(has_version && has_content) && fields.next();) {
      const uint32_t number = fields.number();
      if (fields.wire() == Fields::Wire::varint && (number == 1 || number == 5)) {
        const int64_t version = fields.integer();
        if (number == 1) has_version = version > 0 && version < 64;
        continue;
      }
      const bool is_known =
          fields.wire() == Fields::Wire::length_delimited && std::ranges::count(message_fields, number) > 0;
      if (!is_known && !has_version && !has_content) return false;
      has_content = has_content || (is_known && (number == 7 || number == 8));
      fields.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    // The version may come after a graph that is longer than `start`.
    return has_version || (has_content && !whole);
  } catch (const protozero::exception&) {
    return false;
  }
  return has_version;
}

void check_file_size(uint64_t size) {
  require(size <= limits::onnx_bytes,
          "the file has more than 2 GiB, the most that protobuf allows; save its weights as external data");
}

ModelProto read_model(const Bytes& file, const std::optional<std::string>& path) {
  check_file_size(file.size());
  try {
    require_whole(file.text());
    return ModelReader(file, path).read(file.text());
  } catch (const protozero::exception&) {
    fail("the file is damaged: it is not valid protobuf; download or save it again");
  }
}

}  // namespace wootz::onnx
