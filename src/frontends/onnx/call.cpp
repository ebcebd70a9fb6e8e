#include "frontends/onnx/call.hpp"

#include <algorithm>

#include "compiler/ir/input_symbols.hpp"
#include "compiler/ops/math.hpp"

namespace wootz::onnx {
namespace {

auto only_element(const auto& elements, int input) {
  require(elements.size() == 1, "its input {} must have one element, not {}", input, elements.size());
  return elements[0];
}

template <class T>
std::vector<T> elements_as(ops::Value x, DType dtype, KnownValues& known) {
  const Array array = *known.constant(ops::convert(x, dtype));
  return {array.elements<T>().begin(), array.elements<T>().end()};
}

// As a layer with one output does, whose bias has one element.
bool takes_weight(OnnxCall& c, int input) {
  constexpr std::string_view layers[] = {"BatchNormalization",    "Conv", "ConvTranspose", "Gemm",
                                         "InstanceNormalization", "PRelu"};
  if (c.node().op_type != "Add") return input > 0 && std::ranges::count(layers, c.node().op_type) > 0;
  const ops::Value sums = c.tensor(1 - input).value;
  return sums.rank() > 1 && sums.extent(-1) == 1;
}

}  // namespace

OnnxCall::OnnxCall(const NodeProto& node, const Scope& scope, GraphImporter& importer)
    : node_(node),
      scope_(scope),
      importer_(importer),
      read_inputs_(node.inputs.size()),
      read_attributes_(node.attributes.size()) {}

int64_t OnnxCall::opset() const {
  const auto found = scope_.opsets->find(node_.domain);
  return found == scope_.opsets->end() ? 1 : found->second;
}

bool OnnxCall::has(int input) const {
  return input < input_count() && !node_.inputs[input].empty() &&
         !std::holds_alternative<Absent>(importer_.entry(node_.inputs[input], scope_));
}

void OnnxCall::ignore(int input) {
  if (has(input)) read_inputs_[input] = true;
}

const Entry& OnnxCall::entry(int input) {
  require(has(input), "it lacks its input {}", input);
  ignore(input);
  return importer_.entry(node_.inputs[input], scope_);
}

const Tensor& OnnxCall::tensor(int input) {
  const auto* tensor = std::get_if<Tensor>(&entry(input));
  if (tensor == nullptr) fail("its input {} must be a tensor", input);
  return *tensor;
}

ops::Value OnnxCall::value(int input) {
  const Tensor& given = tensor(input);
  require(is_native(given.type), "it is not supported for {}", given.type);
  const ops::Value x = given.value;
  // One number is a literal, but generated code must not hold one that differs between checkpoints.
  const bool is_number = x.node().is<ir::Fill>() && is_float(x.dtype()) && ir::product(x.shape()) == 1;
  if (!is_number || x.rank() == 0 || !takes_weight(*this, input)) return x;
  return builder().constant(node_.inputs[input], known().constant(x).value());
}

std::optional<ops::Value> OnnxCall::optional_value(int input) {
  return has(input) ? std::optional(value(input)) : std::nullopt;
}

std::vector<ops::Value> OnnxCall::values() {
  std::vector<ops::Value> all;
  for (int input = 0; input < std::max(input_count(), 1); ++input) all.push_back(value(input));
  return all;
}

ir::Sizes OnnxCall::sizes(int input) {
  fixed(ir::product(value(input).shape()), fmt::format("the length of its input {}", input));
  return known().sizes(value(input), {});
}

ir::Sizes OnnxCall::extents(int input) {
  fixed(ir::product(value(input).shape()), fmt::format("the length of its input {}", input));
  const ir::Sizes extents = known().sizes(value(input), {0, INT32_MAX});
  for (const ir::Size& extent : extents)
    builder().guard(ir::less_equal(0, extent), fmt::format("the size {} is not negative", extent));
  return extents;
}

ir::Size OnnxCall::extent(int input) { return only_element(extents(input), input); }

Array OnnxCall::constant(int input) {
  const ops::Value x = tensor(input).value;
  if (std::optional<Array> array = known().constant(x)) return std::move(*array);
  throw importer_.need_of(x, fmt::format("its input '{}'", escaped(node_.inputs[input])));
}

std::vector<int64_t> OnnxCall::integers(int input) {
  require(!is_float(constant(input).dtype), "its input {} must be of integers", input);
  return elements_as<int64_t>(value(input), DType::i64, known());
}

std::vector<double> OnnxCall::reals(int input) {
  constant(input);
  return elements_as<double>(value(input), DType::f64, known());
}

int64_t OnnxCall::integer(int input) { return only_element(integers(input), input); }

double OnnxCall::real(int input) { return only_element(reals(input), input); }

int64_t OnnxCall::fixed(const ir::Size& size, std::string_view what) const {
  if (size.is_static()) return size.value();
  throw importer_.need_of(size, what);
}

bool OnnxCall::decide(const ir::Size& condition, std::string_view what) const {
  const std::vector<ir::Binding>& examples = importer_.context().example_sizes;
  if (!ir::is_bound(condition, examples)) return fixed(condition, what) != 0;
  const bool holds = ir::evaluate(condition, examples) != 0;
  importer_.guard_calls(holds ? condition : 1 - condition,
                        fmt::format("{} is {}, as for the example inputs ({})", condition, holds, what));
  return holds;
}

// In a function, an attribute that refers to one that the caller left out is left out too.
const AttributeProto* OnnxCall::find(Name name) const {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeProto::name);
  return found == node_.attributes.end() ? nullptr : scope_.resolve(*found);
}

void OnnxCall::ignore(std::initializer_list<Name> names) {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (std::ranges::count(names, node_.attributes[i].name) > 0) read_attributes_[i] = true;
  }
}

const AttributeProto& OnnxCall::attribute(Name name) {
  const AttributeProto* found = find(name);
  if (found == nullptr) fail("it lacks its attribute {}", name);
  ignore({name});
  return *found;
}

std::string OnnxCall::text(Name name, std::string_view fallback) {
  return has(name) ? attribute_as<std::string>(name, "a string") : std::string(fallback);
}

std::vector<int64_t> OnnxCall::integers(Name name) {
  return has(name) ? attribute_as<std::vector<int64_t>>(name, "a list of integers") : std::vector<int64_t>();
}

std::vector<double> OnnxCall::reals(Name name) {
  if (!has(name)) return {};
  const auto& floats = attribute_as<std::vector<float>>(name, "a list of floats");
  return {floats.begin(), floats.end()};
}

std::vector<std::string> OnnxCall::texts(Name name) {
  if (!has(name)) return {};
  return attribute_as<std::vector<std::string>>(name, "a list of strings");
}

ElementType OnnxCall::element_type(Name name, ElementType fallback) {
  if (!has(name) && fallback != ElementType::undefined) return fallback;
  return static_cast<ElementType>(std::clamp<int64_t>(integer(name), 0, INT32_MAX));
}

DType OnnxCall::native_dtype(Name name, ElementType fallback) {
  const ElementType type = element_type(name, fallback);
  require(is_native(type), "it is not supported for {}", type);
  return storage_dtype(type);
}

int OnnxCall::to_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> OnnxCall::to_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> counted;
  for (const int64_t axis : axes) {
    require(std::ranges::count(counted, to_axis(axis, rank)) == 0, "it names the axis {} twice", axis);
    counted.push_back(to_axis(axis, rank));
  }
  return counted;
}

void OnnxCall::require_all_read() const {
  for (int input = 0; input < input_count(); ++input) {
    if (has(input) && !read_inputs_[input])
      fail("its input {}, '{}', is not supported", input, escaped(node_.inputs[input]));
  }
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (!read_attributes_[i] && scope_.resolve(node_.attributes[i]) != nullptr)
      fail("its attribute {} is not supported", escaped(node_.attributes[i].name));
  }
}

}  // namespace wootz::onnx
