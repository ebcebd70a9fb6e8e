#include "compiler/ops/builder.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/error.hpp"
#include "compiler/ir/scalar.hpp"

namespace wootz::ops {
namespace {

void remove_assertions(Node& node) {
  if (node.is<Assert>()) {
    node = {Fill{{.integer = 1}}, {}, node.type, node.origin};
  } else if (auto* loop = std::get_if<Loop>(&node.op)) {
    Graph body = *loop->body;
    std::ranges::for_each(body.nodes, remove_assertions);
    loop->body = std::make_shared<const Graph>(std::move(body));
  }
}

}  // namespace

const Node& Value::node() const { return builder_->node(id_); }

int Value::axis(int axis) const {
  require(axis >= -rank() && axis < rank(), "a tensor of type {} has no axis {}", type(), axis);
  return axis < 0 ? axis + rank() : axis;
}

struct Builder::Storage {
  // Copies what was borrowed. Its nodes are then like any that are added: not fused and not placed.
  void stop_borrowing() {
    if (original == nullptr) return;
    for (NodeId id = 0; id < size; ++id) nodes.push_back((*original)[id]).kernel = no_node;
    original = nullptr;
  }

  NodeId append(Node&& node) {
    nodes.push_back(std::move(node));
    return size++;
  }

  BlockVector<Node> nodes;
  NodeId size = 0;
  const Graph* original = nullptr;  // While there is one, the nodes are its first, and `nodes` is empty.
  std::unordered_set<Size, SizeHash> guarded;
  Sizes measured;
};

Builder::Builder() : storage_(std::make_unique<Storage>()) {}

Builder::Builder(std::shared_ptr<Provenance> provenance) : Builder() {
  graph_.provenance = std::move(provenance);
}

Builder::Builder(const Graph& original) : Builder() {
  graph_.name = original.name;
  graph_.guards = original.guards;
  graph_.call_structure = original.call_structure;
  graph_.provenance = original.provenance;
  storage_->original = &original;
  for (const Guard& guard : original.guards) storage_->guarded.insert(guard.condition);
}

Builder::~Builder() = default;

// The node that could be borrowed next, if it has these operands and the current origin.
const Node* Builder::next_of_original(const std::vector<Value>& operands) const {
  const Graph* original = storage_->original;
  if (original == nullptr || storage_->size == original->size()) return nullptr;
  const Node& next = (*original)[storage_->size];
  const auto same = [this](NodeId id, Value operand) {
    return id == operand.id() && &operand.builder() == this;
  };
  return next.origin == origin_ && std::ranges::equal(next.operands, operands, same) ? &next : nullptr;
}

Value Builder::borrow(const Node& next) {
  if (next.is<Input>()) graph_.inputs.push_back(storage_->size);
  return {*this, storage_->size++};
}

Value Builder::add_like(const Node& node, const std::vector<Value>& operands) {
  return next_of_original(operands) == &node ? borrow(node) : add(node.op, operands, node.type);
}

Value Builder::add(Op op, const std::vector<Value>& operands, Type type) {
  const Node* next = next_of_original(operands);
  if (next != nullptr && next->op == op && next->type == type) return borrow(*next);
  storage_->stop_borrowing();
  if (const auto* measure = std::get_if<Measure>(&op)) storage_->measured.push_back(measure->symbol);
  Node node{.op = std::move(op), .type = std::move(type), .origin = origin_};
  node.operands.reserve(operands.size());
  for (const Value operand : operands) {
    invariant(&operand.builder() == this, "operands belong to the graph being built");
    node.operands.push_back(operand.id());
  }
  if (node.is<Input>()) graph_.inputs.push_back(storage_->size);
  return {*this, storage_->append(std::move(node))};
}

Sizes Builder::symbols() const {
  Sizes symbols = storage_->measured;
  for (const NodeId input : graph_.inputs) {
    for (const Size& extent : node(input).type.shape) {
      const std::optional<LinearForm> form = linear_form(extent);
      if (!form) continue;
      Size symbol = Size::symbol(form->symbol, form->range);
      if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(std::move(symbol));
    }
  }
  return symbols;
}

Value Builder::input(std::string name, Type type) { return add(Input{std::move(name)}, {}, std::move(type)); }

Value Builder::constant(std::string name, Array data) {
  Type type = type_of(data);
  return add(Constant{std::move(name), std::move(data)}, {}, std::move(type));
}

Value Builder::state(std::string name, Array initial) {
  Type type = type_of(initial);
  return add(State{std::move(name), std::move(initial)}, {}, std::move(type));
}

Value Builder::undefined(Type type) { return add(Undefined{}, {}, std::move(type)); }

Value Builder::fill(Type type, double value) {
  const Fill op{make_scalar(type.dtype, value)};
  return add(op, {}, std::move(type));
}

Value Builder::fill_integer(Type type, int64_t value) {
  const Fill op{make_integer_scalar(type.dtype, value)};
  return add(op, {}, std::move(type));
}

Value Builder::fill_size(Shape shape, const Size& value) {
  Type type{DType::i64, std::move(shape)};
  return value.is_static() ? fill_integer(std::move(type), value.value())
                           : add(FillSize{value}, {}, std::move(type));
}

Value Builder::iota(Shape shape) { return add(Iota{}, {}, {DType::i64, std::move(shape)}); }

void Builder::guard(const Size& condition, std::string text) {
  if (condition == 0) fail("the model needs {}, which can never hold", text);
  if (condition.is_static() || !storage_->guarded.insert(condition).second) return;
  graph_.guards.push_back({condition, std::move(text), origin_});
}

void Builder::guard_equal(const Size& a, const Size& b, std::string_view what) {
  if (a == b) return;
  const Size condition = equal(a, b);
  require(condition != 0, "{} must be equal, but are {} and {}", what, a, b);
  guard(condition, fmt::format("{} == {}", a, b));
}

void Builder::record_result(uint32_t result, Value value) {
  const std::optional<SourceId> source = provenance().main_source(origin_);
  invariant(source.has_value(), "a result belongs to a source operation");
  record({*source, result, {.node = value.id()}});
}

void Builder::output(std::string name, Value value) {
  graph_.outputs.push_back({std::move(name), value.id()});
}

void Builder::write(Value target, Value value) {
  require(target.type() == value.type(), "a value of type {} cannot be stored in a tensor of type {}",
          value.type(), target.type());
  graph_.writes.push_back({target.id(), value.id()});
}

const Node& Builder::node(NodeId id) const {
  return storage_->original != nullptr ? (*storage_->original)[id] : storage_->nodes[id];
}

void Builder::withdraw_assertions(Value value) {
  storage_->stop_borrowing();
  remove_assertions(storage_->nodes[value.id()]);
}

void Builder::add_origin(Value value, Origin origin) {
  storage_->stop_borrowing();
  Origin& current = storage_->nodes[value.id()].origin;
  current = provenance().merge(current, origin);
}

bool Builder::has_repeated_original() const {
  const Graph* original = storage_->original;
  const auto same_output = [](const Output& a, const Output& b) {
    return a.value == b.value && a.name == b.name;
  };
  const auto same_write = [](const Write& a, const Write& b) {
    return a.target == b.target && a.value == b.value;
  };
  return original != nullptr && storage_->size == original->size() &&
         graph_.guards.size() == original->guards.size() &&
         std::ranges::equal(graph_.outputs, original->outputs, same_output) &&
         std::ranges::equal(graph_.writes, original->writes, same_write);
}

Graph Builder::finish() && {
  storage_->stop_borrowing();
  graph_.nodes = std::move(storage_->nodes);
  graph_.nodes.shrink_to_fit();
  return std::move(graph_);
}

}  // namespace wootz::ops
