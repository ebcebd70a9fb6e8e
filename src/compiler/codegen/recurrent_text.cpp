#include "compiler/codegen/recurrent_text.hpp"

#include "compiler/codegen/block_text.hpp"

namespace wootz::codegen {

using namespace ir;

const Shape& recurrent_operand_shape(const Graph& graph, const fusion::Kernel& fused, size_t operand) {
  return graph[graph[fused.shape.leader()].operands[operand]].type.shape;
}

void write_recurrent_operands(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  const NodeId id = fused.shape.leader();
  const OperandIds& operands = graph[id].operands;
  const auto shape_of = [&](size_t operand) { return recurrent_operand_shape(graph, fused, operand); };
  const auto write_pointers = [&](size_t operand, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names)
      writer.line(".{} = {},", name, writer.start_of(operands[operand++]));
  };

  const Shape pool = shape_of(Recurrent::pool);
  const bool gives_pool = overwrites_base(graph[id]);
  writer.line("const StateSlots<i64> slots{{");
  writer.size_fields({{"tokens", shape_of(Recurrent::loads)[0]},
                      {"slots", pool[0]},
                      {"slot_floats", product({pool.begin() + 1, pool.end()})}});
  writer.line(".check = {},", index_check(writer, graph, id));
  write_pointers(Recurrent::loads, {"loads", "stores"});
  writer.line(".pool = {},", writer.start_of(gives_pool ? id : operands[Recurrent::pool]));
  if (gives_pool) writer.line(".written_pool = {},", writer.start_of(id));
  writer.line("}};");

  if (graph[id].is<ShortConv>()) {
    writer.line("const ShortConvOperands operands{{");
    writer.size_fields({{"channels", pool[2]}});
    write_pointers(ShortConv::x, {"x", "weights"});
  } else {
    writer.line("const LinearAttentionOperands operands{{");
    writer.size_fields({{"heads", pool[1]}, {"key_heads", shape_of(LinearAttention::k)[1]}});
    write_pointers(LinearAttention::q, {"q", "k", "v", "decay", "strength"});
  }
  if (const NodeId first = fused.results.front(); !overwrites_base(graph[first]))
    writer.line(".result = {},", writer.start_of(first));
  writer.line("}};");
}

}  // namespace wootz::codegen
