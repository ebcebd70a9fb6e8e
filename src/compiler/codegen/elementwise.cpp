#include "compiler/codegen/elementwise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/half.hpp"
#include "compiler/codegen/sweeps.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/scalar.hpp"

namespace wootz::codegen {

using namespace ir;
using CheckKind = runtime::Check::Kind;

std::string literal(DType dtype, const Scalar& value) {
  const std::string_view type = type_name(dtype);
  const auto from_bits = [&](uint64_t bits) { return fmt::format("from_bits<{}>({:#x})", type, bits); };
  if (dtype == DType::boolean || value.integer == INT64_MIN) return from_bits(value.integer);
  if (!is_float(dtype)) return fmt::format("splat<{}>({})", type, value.integer);
  const auto narrow = static_cast<float>(value.real);
  if (is_half(dtype)) return from_bits(to_half_bits(dtype, narrow));
  if (!std::isfinite(value.real)) {
    return from_bits(dtype == DType::f32 ? std::bit_cast<uint32_t>(narrow)
                                         : std::bit_cast<uint64_t>(value.real));
  }
  // The shortest digits that read back exactly. fmt pays no heed to the locale.
  return dtype == DType::f32 ? fmt::format("splat({:#}F)", narrow) : fmt::format("splat({:#})", value.real);
}

std::string identity_literal(const Node& node) {
  return literal(node.type.dtype, identity_of(combiner_of(node), node.type.dtype));
}

Elementwise::Elementwise(Writer& writer, const Graph& graph, const fusion::Kernel& kernel,
                         std::vector<std::string> coordinates, std::optional<size_t> lane_axis)
    : writer_(writer),
      graph_(graph),
      kernel_(kernel),
      idioms_(graph, kernel),
      coordinates_(std::move(coordinates)),
      lane_axis_(lane_axis) {}

Elementwise Elementwise::neighbour(int64_t vectors) const {
  Elementwise other = *this;
  if (vectors != 0)
    other.coordinates_[*lane_axis_] = fmt::format("({} + {} * lanes)", coordinates_[*lane_axis_], vectors);
  return other;
}

void Elementwise::share_invariants_of(const Elementwise& neighbour) {
  checked_offsets_ = neighbour.checked_offsets_;
  for (const auto& [id, name] : neighbour.names_) {
    if (idioms_.is_constant_along(id, *lane_axis_)) names_.emplace(id, name);
  }
}

std::string Elementwise::value(NodeId id) {
  id = idioms_.resolved(id);
  if (const auto found = names_.find(id); found != names_.end()) return found->second;
  const Node& node = graph_[id];
  if (const auto* fill = node.as<Fill>()) return literal(node.type.dtype, fill->value);
  const auto kept = kept_.find(id);
  if (kept != kept_.end() && !kept->second.known.empty()) return reloaded(id, kept->second);

  std::string name = writer_.constant(expression(id));
  if (kept != kept_.end()) writer_.line("{}.keep({}, {});", kept->second.memory, coordinates_.back(), name);
  define(id, name);
  return name;
}

std::string Elementwise::reloaded(NodeId id, const Kept& kept) {
  std::string name = writer_.new_name("v");
  writer_.line("const auto {} = {}.recall({}, {}, [&]() WOOTZ_INLINE_LAMBDA {{", name, kept.memory,
               coordinates_.back(), kept.known);
  Elementwise inner = *this;
  inner.kept_.erase(id);
  writer_.line("return {};", inner.value(id));
  writer_.line("}});");
  define(id, name);
  return name;
}

std::string Elementwise::address(NodeId operand) {
  const Node& node = graph_[operand];
  return place(writer_.buffer(source_of(graph_, operand)), node.type.shape, access_of(node)).address;
}

void Elementwise::store(NodeId id) {
  const Node& node = graph_[id];
  if (node.is<Update>()) return update(id);
  const std::string name = value(id);
  const Place where = place(writer_.buffer(id), node.type.shape, access_of(node));
  if (streaming_.empty() || where.lane_stride != 1) return store(where, name);
  writer_.line("stream({}, {}, {}, {});", where.address, name, count_, streaming_);
}

void Elementwise::store_results() {
  for (const NodeId id : kernel_.results) {
    const Node& node = graph_[id];
    if (!node.is<Update>()) value(id);
    for (size_t i = 1; i < node.operands.size() && node.is<Update>(); ++i) value(node.operands[i]);
  }
  for (const NodeId id : kernel_.results) store(id);
}

void Elementwise::tabulate(NodeId id) {
  const NodeId argument = *idioms_.table_argument(id);
  std::string name = writer_.new_name("table");
  writer_.line("const auto {} = tabulated<{}, {}>([](auto x) WOOTZ_INLINE_LAMBDA {{", name,
               type_name(graph_[argument].type.dtype), type_name(graph_[id].type.dtype));
  Elementwise function(writer_, graph_, kernel_, {}, std::nullopt);
  function.define(argument, "x");
  writer_.line("return {};", function.value(id));
  writer_.line("}});");
  tables_[id] = {std::move(name), argument};
}

void Elementwise::prefetch() {
  using enum MemoryAccess::Kind;
  std::vector<std::string> prefetched;
  for (const MemoryAccess& access : memory_accesses(graph_, kernel_)) {
    if (access.kind != load && access.kind != store) continue;
    const Place where = place(writer_.buffer(access.buffer), access.shape, access.access);
    if (where.lane_stride != 1 || std::ranges::count(prefetched, where.address) > 0) continue;
    // What is the same for every row is in the cache already.
    if (coalesce(access.shape, access.access.strides).front().stride == 0) continue;
    writer_.line("{}({});", access.kind == store ? "prefetch_to_write" : "prefetch",
                 prefetched.emplace_back(where.address));
  }
}

void Elementwise::prefetch_inputs() {
  std::vector<std::string> prefetched;
  for (const MemoryAccess& access : memory_accesses(graph_, kernel_)) {
    if (access.kind != MemoryAccess::Kind::load || std::ranges::count(access.loop_strides, 0) > 0) continue;
    const Place where = place(writer_.buffer(access.buffer), access.shape, access.access);
    if (where.lane_stride == 1 && std::ranges::count(prefetched, where.address) == 0)
      writer_.line("prefetch({});", prefetched.emplace_back(where.address));
  }
}

Elementwise::Place Elementwise::place(std::string base, const Shape& shape, const Access& access) {
  const Sizes strides = kernel_.shape.nest().strides_of(shape, access.strides);
  return {
      writer_.address(std::move(base), access.offset, coordinates_, strides),
      lane_axis_ ? strides[*lane_axis_] : 0,
      aligned_lanes_ > 1 && lane_axis_ && is_aligned(access.offset, strides, *lane_axis_, aligned_lanes_)};
}

bool Elementwise::keeps_alignment(const std::vector<IndexedAxis>& indexed, const Size& offset) const {
  return exact_quotient(offset, aligned_lanes_) && std::ranges::all_of(indexed, [&](const IndexedAxis& axis) {
           return exact_quotient(axis.stride, aligned_lanes_).has_value();
         });
}

std::string Elementwise::expression(NodeId id) {
  const Node& node = graph_[id];
  if (idioms_.is_member(id)) {
    if (node.is<Measure>()) return value(node.operands[0]);
    if (node.is<Assert>()) return assertion(id);
    if (node.is<Reinterpret>()) return reinterpreted(id);
    invariant(node.is<Pointwise>() || node.is<Gather>(), "the enclosing code defines the other members");
    return node.is<Gather>() ? gather(id) : pointwise(id);
  }
  if (const auto* size = node.as<FillSize>()) return fmt::format("splat<i64>({})", writer_.size(size->value));

  const NodeId source = source_of(graph_, id);
  if (!graph_[source].is<Iota>())
    return load(place(writer_.buffer(source), node.type.shape, access_of(node)));
  const Place position = place("", node.type.shape, access_of(node));
  if (position.lane_stride == 0) return fmt::format("splat<i64>({})", position.address);
  return fmt::format("count_from({}, {}, {})", position.address, writer_.size(position.lane_stride), count_);
}

std::string Elementwise::load(const Place& place) {
  if (place.lane_stride == 0) return fmt::format("splat(*({}))", place.address);
  if (place.lane_stride == 1) return fmt::format("load({}, {})", place.marked(), count_);
  if (is_short_stride(place.lane_stride))
    return fmt::format("load_every<{}>({}, {})", place.lane_stride, place.address, count_);
  return fmt::format("load_strided({}, {}, {})", place.address, writer_.size(place.lane_stride), count_);
}

void Elementwise::store(const Place& place, const std::string& value) {
  if (place.lane_stride == 0) {
    writer_.line("*({}) = {}[0];", place.address, value);
  } else if (place.lane_stride == 1) {
    writer_.line("store({}, {}, {});", place.marked(), value, count_);
  } else {
    writer_.line("store_strided({}, {}, {}, {});", place.address, writer_.size(place.lane_stride), value,
                 count_);
  }
}

std::string Elementwise::nearest_bf16(NodeId id) {
  const std::string name = value(id);
  return fmt::format("round_to_bf16({})", idioms_.has_short_nans(id) ? name : "shorten_nans(" + name + ")");
}

std::optional<std::string> Elementwise::idiom(NodeId id) {
  if (const auto found = tables_.find(id); found != tables_.end())
    return fmt::format("{}({})", found->second.name, value(found->second.argument));
  if (const auto x = idioms_.logistic_argument(id))
    return fmt::format("exp_of_minus_plus_one({})", value(*x));
  const Node& node = graph_[id];
  if (const auto x = idioms_.rounded_to_bf16(id))
    return is_rough(node) ? fmt::format("rough_bf16({})", value(*x))
                          : fmt::format("upper_halves({})", nearest_bf16(*x));
  if (is_rough(node) && is_costly(node))
    return fmt::format("rough_{}({})", name_of(node.op), value(node.operands[0]));
  if (const auto found = idioms_.saturation(id)) {
    const std::string x = value(found->x);
    return fmt::format("nearest_byte<{}>(min(max({}, {}), {}))", type_name(node.type.dtype),
                       found->rounds ? x : "trunc(" + x + ")", value(found->low), value(found->high));
  }

  // Between two operators a bfloat16 value stays in the lanes of float32.
  if (!node.is(ScalarOp::convert)) return std::nullopt;
  const NodeId narrow = idioms_.resolved(node.operands[0]);
  const std::optional<NodeId> x = idioms_.rounded_to_bf16(narrow);
  if (!x || is_rough(graph_[narrow]) || tables_.contains(narrow) || names_.contains(narrow))
    return std::nullopt;
  return nearest_bf16(*x);
}

std::string Elementwise::pointwise(NodeId id) {
  if (std::optional<std::string> quicker = idiom(id)) return std::move(*quicker);
  const Node& node = graph_[id];
  const ScalarOp op = node.as<Pointwise>()->op;
  std::vector<std::string> operands;
  for (const NodeId operand : node.operands) operands.push_back(value(operand));
  if (op == ScalarOp::convert) return fmt::format("convert<{}>({})", type_name(node.type.dtype), operands[0]);
  if (checks_divisor(node)) {
    const size_t check = writer_.check({CheckKind::division_by_zero, node.origin}, id, 0);
    writer_.line("check_nonzero(call, {}, {}, {});", check, operands[1], count_);
  }
  return fmt::format("{}({})", info(op).name, joined(operands));
}

bool Elementwise::lanes_share_indices(NodeId id) const {
  return !lane_axis_ || idioms_.indices_are_constant_along(id, *lane_axis_);
}

void Elementwise::hoist_indices(NodeId id) {
  if (has_value(id)) return;
  const std::string offset = indexed_offset(id, indexed_axes_of(graph_[id]), "0");
  checked_offsets_[id] = writer_.new_name("offset");
  writer_.line("const Index {} = {};", checked_offsets_[id], offset);
}

// Loading one index from memory is quicker than extracting it from a vector. place_in_memory has copied any
// that an Update would overwrite.
std::string Elementwise::index_in_lane(NodeId index, std::string_view lane) {
  const NodeId source = source_of(graph_, index);
  if (is_literal(graph_[source]) || idioms_.is_member(source))
    return fmt::format("{}[{}]", value(index), lane);
  const Place where = place(writer_.buffer(source), graph_[index].type.shape, access_of(graph_[index]));
  return fmt::format("*({})", writer_.address(where.address, 0, {std::string(lane)}, {where.lane_stride}));
}

std::string Elementwise::indexed_offset(NodeId id, const std::vector<IndexedAxis>& indexed,
                                        std::string_view lane) {
  if (const auto found = checked_offsets_.find(id); found != checked_offsets_.end()) return found->second;
  const Node& node = graph_[id];
  std::vector<std::string> indices;
  Sizes strides;
  for (size_t i = 0; i < indexed.size(); ++i) {
    const std::string index = index_in_lane(node.operands[node.operands.size() - indexed.size() + i], lane);
    const size_t check = writer_.check({CheckKind::index_out_of_range, node.origin}, id, i);
    indices.push_back(fmt::format("checked_index(call, {}, {}, {}, {})", check, index,
                                  writer_.size(indexed[i].extent), indexed[i].wraps));
    strides.push_back(indexed[i].stride);
  }
  return writer_.address("", 0, indices, strides);
}

std::string Elementwise::lane_position(NodeId id, const std::vector<IndexedAxis>& indexed,
                                       const Place& place) {
  const std::string offset = indexed_offset(id, indexed, "lane");
  return fmt::format("[&](Index lane) WOOTZ_INLINE_LAMBDA {{ return {}; }}",
                     writer_.address(offset, 0, {"lane"}, {place.lane_stride}));
}

std::string Elementwise::gather(NodeId id) {
  const Node& node = graph_[id];
  const Gather& op = *node.as<Gather>();
  Place source = place(writer_.start_of(node.operands[0]), node.type.shape, op.access);
  if (!lanes_share_indices(id)) {
    return fmt::format("gather_lanes({}, {}, {})", source.address, count_,
                       lane_position(id, op.indexed, source));
  }
  source.address += " + " + indexed_offset(id, op.indexed, "0");
  source.is_aligned =
      source.is_aligned && keeps_alignment(op.indexed, access_of(graph_[node.operands[0]]).offset);
  return load(source);
}

std::string Elementwise::reinterpreted(NodeId id) {
  const Node& node = graph_[id];
  const std::string memory = fmt::format("reinterpret_cast<const {}*>({})", type_name(node.type.dtype),
                                         writer_.start_of(node.operands[0]));
  const Size first = floor_divide(node.as<Reinterpret>()->offset, byte_size(node.type.dtype));
  return load(place(memory, node.type.shape, {dense_strides(node.type.shape), first}));
}

std::string Elementwise::assertion(NodeId id) {
  const Node& node = graph_[id];
  const NodeId subject = node.operands.back();  // Or the condition again.
  const DType dtype = graph_[subject].type.dtype;
  const CheckKind kind = dtype == DType::i64   ? CheckKind::assertion_on_integer
                         : dtype == DType::f64 ? CheckKind::assertion_on_real
                                               : CheckKind::assertion;
  const size_t check = writer_.check({kind, node.origin, node.as<Assert>()->message}, id, 0);
  std::string holds = value(node.operands[0]);
  if (checks_each_element(node)) {
    writer_.line("check_nonzero(call, {}, {}, {});", check, holds, count_);
  } else {
    writer_.line("check_assertion(call, {}, {}, {});", check, holds, value(subject));
  }
  return holds;
}

void Elementwise::update(NodeId id) {
  const Node& node = graph_[id];
  const Update& op = *node.as<Update>();
  // Codes are padded with their zero point, which differs between checkpoints. So it is an argument.
  const auto* code = node.type.dtype == DType::u8 || node.type.dtype == DType::i8
                         ? graph_[node.operands[1]].as<Fill>()
                         : nullptr;
  const std::string values = code == nullptr ? value(node.operands[1])
                                             : fmt::format("splat({}({}))", type_name(node.type.dtype),
                                                           writer_.argument(code->value.integer));
  const Place region = place(writer_.buffer(id), iteration_shape(graph_, node), op.access);
  if (op.indexed.empty()) return store(region, values);

  const auto combined = [&](const std::string& old, const std::string& value) {
    return op.accumulates ? fmt::format("{}({}, {})", info(op.combiner).name, old, value) : value;
  };
  const bool lanes_may_meet = op.accumulates ? region.lane_stride != 1 : region.lane_stride == 0;
  if (lanes_may_meet || !lanes_share_indices(id)) {
    const std::string position = lane_position(id, op.indexed, region);
    return writer_.line(
        "scatter_lanes(call, {}, {}, {}, {}, [](auto old, auto value) WOOTZ_INLINE_LAMBDA {{ return {}; }});",
        region.address, values, count_, position, combined("old", "value"));
  }
  const std::string offset = indexed_offset(id, op.indexed, "0");
  writer_.line("if (const Index offset = {}; !has_faulted(call)) {{", offset);
  const Place slice = {region.address + " + offset", region.lane_stride,
                       region.is_aligned && keeps_alignment(op.indexed, 0)};
  store(slice, combined(load(slice), values));
  writer_.line("}}");
}

}  // namespace wootz::codegen
