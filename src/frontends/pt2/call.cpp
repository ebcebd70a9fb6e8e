#include "frontends/pt2/call.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/math.hpp"

namespace wootz::pt2 {
namespace {

using Kind = Argument::Kind;

// These place a result, or repeat what the export recorded of it.
constexpr std::string_view incidental_arguments[] = {"dtype",      "device",        "layout",
                                                     "pin_memory", "memory_format", "non_blocking"};

int category(DType dtype) {
  if (dtype == DType::boolean) return 0;
  return is_float(dtype) ? 2 : 1;
}

int64_t known(const ir::Size& size, std::string_view name) {
  require(size.is_static(), "`{}` is the dynamic size {}, and only a fixed value is supported", name, size);
  return size.value();
}

}  // namespace

// DType lists each category from narrow to wide.
DType promote(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::u8 && high == DType::i8) return DType::i16;
  if (low == DType::f16 && high == DType::bf16) return DType::f32;
  return high;
}

const Entry& Scope::entry(const std::string& name) const {
  const auto found = entries.find(name);
  if (found != entries.end()) return found->second;
  require(!entries.contains(part_name(name, Part::real)),
          "`{}` is a complex tensor, which is not supported there; use torch.view_as_real() of it",
          escaped(name));
  fail("the archive is damaged: it uses the undefined value `{}`", escaped(name));
}

const TensorMeta& Scope::meta(const std::string& name) const {
  const auto found = graph.tensors.find(name);
  if (found == graph.tensors.end())
    fail("the archive is damaged: the tensor `{}` has no type", escaped(name));
  return found->second;
}

const Tensor& Scope::tensor(const Argument& argument) const {
  const Tensor* tensor = argument.name.empty() ? nullptr : std::get_if<Tensor>(&entry(argument.name));
  if (tensor == nullptr) fail("it is supported only with a tensor as its operand");
  return *tensor;
}

ir::Size Scope::size(const Argument& argument) const {
  require(argument.kind == Kind::integer || argument.kind == Kind::boolean,
          "it is supported only with integers as sizes and axes");
  if (argument.name.empty()) return argument.integer;
  const ir::Size* size = std::get_if<ir::Size>(&entry(argument.name));
  if (size != nullptr) return *size;
  const auto recorded = graph.numbers.find(argument.name);
  require(recorded != graph.numbers.end(), "the archive is damaged: `{}` has no formula",
          escaped(argument.name));
  return symbols.size(recorded->second);
}

AtenCall::AtenCall(const FxNode& node, const Scope& scope, Symbols& symbols, ops::Builder& builder,
                   bool in_place)
    : node_(node),
      scope_(scope),
      symbols_(symbols),
      builder_(builder),
      in_place_(in_place),
      read_(node.inputs.size()) {}

const TensorMeta& AtenCall::result_meta() const {
  require(!node_.outputs.empty(), "the archive is damaged: the operation has no result");
  return scope_.meta(node_.outputs[0].name);
}

const NamedArgument* AtenCall::find(Name name) const {
  const auto found = std::ranges::find(node_.inputs, name, &NamedArgument::name);
  return found == node_.inputs.end() || found->value.kind == Kind::none ? nullptr : &*found;
}

bool AtenCall::has(Name name) const { return find(name) != nullptr; }

const Argument& AtenCall::argument(Name name) {
  const NamedArgument* found = find(name);
  if (found == nullptr) fail("it is supported only with the argument `{}`", name);
  read_[found - node_.inputs.data()] = true;
  return found->value;
}

void AtenCall::ignore(std::initializer_list<Name> names) {
  for (const Name name : names) {
    if (has(name)) argument(name);
  }
}

void AtenCall::require_all_read() const {
  for (size_t i = 0; i < read_.size(); ++i) {
    const auto& [name, value] = node_.inputs[i];
    if (read_[i] || value.kind == Kind::none || std::ranges::count(incidental_arguments, name) != 0) continue;
    fail("its argument `{}` is not supported", escaped(name));
  }
}

std::optional<ops::Value> AtenCall::optional_value(Name name) {
  if (!has(name)) return std::nullopt;
  return value(name);
}

std::vector<ops::Value> AtenCall::values(Name name) {
  std::vector<ops::Value> values;
  for (const Argument& item : argument(name).items) values.push_back(scope_.tensor(item).read());
  require(!values.empty(), "`{}` holds no tensors", name);
  return values;
}

std::vector<ops::Value> AtenCall::values_as(Name name, DType dtype) {
  std::vector<ops::Value> converted = values(name);
  for (ops::Value& value : converted) value = ops::convert(value, dtype);
  return converted;
}

ops::Value AtenCall::value_as(Name name, DType dtype) {
  const Argument& operand = argument(name);
  if (operand.kind == Kind::real && operand.name.empty()) return builder_.fill({dtype}, operand.real);
  if (!operand.name.empty() && std::holds_alternative<Tensor>(scope_.entry(operand.name)))
    return ops::convert(value(name), dtype);
  const ir::Size number = scope_.size(operand);
  if (number.is_static()) return builder_.fill_integer({dtype}, number.value());
  return ops::convert(builder_.fill_size({}, number), dtype);
}

DType AtenCall::promoted(std::initializer_list<Name> names) {
  // Tensors with axes, tensors without, and numbers. A later group counts only if it is of a higher category.
  DType groups[] = {DType::boolean, DType::boolean, DType::boolean};
  for (const Name name : names) {
    if (!has(name)) continue;
    const Kind kind = argument(name).kind;
    if (kind == Kind::tensor) {
      DType& group = groups[tensor(name).rank() == 0 ? 1 : 0];
      group = promote(group, tensor(name).dtype());
    } else if (kind != Kind::boolean) {
      groups[2] = promote(groups[2], kind == Kind::real ? DType::f32 : DType::i64);
    }
  }
  return *std::ranges::max_element(groups, {}, category);
}

ir::Sizes AtenCall::sizes(Name name) {
  const Argument& list = argument(name);
  if (list.kind != Kind::list) return {scope_.size(list)};
  ir::Sizes sizes;
  sizes.reserve(list.items.size());
  for (const Argument& item : list.items) sizes.push_back(scope_.size(item));
  return sizes;
}

int64_t AtenCall::integer(Name name) { return known(size(name), name); }

std::vector<int64_t> AtenCall::integers(Name name) {
  std::vector<int64_t> integers;
  if (!has(name)) return integers;
  for (const ir::Size& size : sizes(name)) integers.push_back(known(size, name));
  return integers;
}

std::optional<double> AtenCall::literal(Name name) {
  const Argument& number = argument(name);
  if (!number.name.empty()) return std::nullopt;
  return number.kind == Kind::real ? number.real : static_cast<double>(integer(name));
}

double AtenCall::real(Name name) {
  if (const std::optional<double> number = literal(name)) return *number;
  fail("`{}` is dynamic, and only a fixed value is supported", name);
}

std::string AtenCall::text(Name name, std::string_view fallback) {
  return has(name) ? argument(name).text : std::string(fallback);
}

int AtenCall::to_axis(int64_t axis, int rank) {
  const int count = std::max(rank, 1);
  require(axis >= -count && axis < count, "a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

std::vector<int> AtenCall::axes(Name name, int rank) {
  std::vector<int> axes;
  for (const int64_t given : integers(name)) {
    const int axis = to_axis(given, rank);
    require(std::ranges::count(axes, axis) == 0, "`{}` repeats the axis {}", name, axis);
    if (rank > 0) axes.push_back(axis);
  }
  return axes;
}

}  // namespace wootz::pt2
