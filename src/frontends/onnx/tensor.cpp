#include "frontends/onnx/tensor.hpp"

#include "base/error.hpp"
#include "compiler/ir/interpreter.hpp"
#include "frontends/onnx/narrow_types.hpp"

namespace wootz::onnx {
namespace {

constexpr std::pair<ElementType, DType> native_types[] = {
    {ElementType::boolean, DType::boolean}, {ElementType::uint8, DType::u8},
    {ElementType::int8, DType::i8},         {ElementType::int16, DType::i16},
    {ElementType::int32, DType::i32},       {ElementType::int64, DType::i64},
    {ElementType::float16, DType::f16},     {ElementType::bfloat16, DType::bf16},
    {ElementType::float32, DType::f32},     {ElementType::float64, DType::f64},
};

const DType* find_native(ElementType type) {
  const auto* found = std::ranges::find(native_types, type, &std::pair<ElementType, DType>::first);
  return found == std::end(native_types) ? nullptr : &found->second;
}

}  // namespace

bool is_native(ElementType type) { return find_native(type) != nullptr; }

DType storage_dtype(ElementType type) {
  if (const DType* native = find_native(type)) return *native;
  if (const std::optional<DType> wider = wider_dtype(type)) return *wider;
  fail("tensors of {} are not supported", type);
}

ElementType element_type(DType dtype) {
  return std::ranges::find(native_types, dtype, &std::pair<ElementType, DType>::second)->first;
}

Array to_array(const TensorProto& tensor) {
  if (!is_native(tensor.type)) return widened_elements(tensor);
  return {storage_dtype(tensor.type), tensor.shape, tensor.bytes};
}

ops::Value literal(ops::Builder& builder, std::string name, Array data) {
  if (data.element_count() != 1) return builder.constant(std::move(name), std::move(data));
  return builder.add(ir::Fill{ir::first_element(data)}, {}, ir::type_of(data));
}

}  // namespace wootz::onnx
