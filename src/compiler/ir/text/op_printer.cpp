#include "compiler/ir/text/op_printer.hpp"

#include <algorithm>
#include <cstring>

#include "compiler/ir/attributes.hpp"
#include "compiler/ir/primitives/block_packing.hpp"
#include "compiler/ir/text/literal.hpp"
#include "compiler/ir/text/signature.hpp"

namespace wootz::ir::text {
namespace {

constexpr int64_t most_inline_elements = 16;

bool fits_inline(const Array& data) {
  if (data.element_count() > most_inline_elements) return false;
  return data.dtype != DType::boolean ||
         std::ranges::all_of(data.elements<uint8_t>(), [](uint8_t byte) { return byte <= 1; });
}

// Has a spelling for each type that an attribute may have.
class AttributePrinter {
 public:
  // `dtype` is that of the literals.
  AttributePrinter(DType dtype, const References& references) : dtype_(dtype), references_(references) {}

  // Each attribute follows a space.
  template <class T>
  std::string print(const T& op) && {
    for_each_attribute(op, [&](Attribute attribute, const auto& value, const auto& default_value) {
      if constexpr (requires { value == default_value; }) {
        if (attribute.is_optional && value == default_value) return;
      }
      add(attribute.keyword, value);
    });
    return std::move(text_);
  }

 private:
  void add_word(std::string_view word) {
    if (!word.empty()) text_.append(" ").append(word);
  }

  void add(std::string_view keyword, const auto& value) {
    add_word(keyword);
    add_word(spell(value));
  }

  void add(std::string_view keyword, const std::vector<IndexedAxis>& axes) {
    for (const IndexedAxis& axis : axes) add(keyword, axis);
  }

  static std::string spell(bool /*flag*/) { return ""; }
  static std::string spell(std::integral auto value) { return fmt::format("{}", value); }
  static std::string spell(const std::optional<int64_t>& value) { return spell(*value); }
  static std::string spell(const std::string& name) { return quote(name); }
  static std::string spell(const Size& size) { return to_string(size); }
  static std::string spell(const Sizes& sizes) { return to_string(sizes); }
  static std::string spell(const std::array<int64_t, 2>& pair) {
    return fmt::format("[{}, {}]", pair[0], pair[1]);
  }
  static std::string_view spell(ScalarOp op) { return info(op).name; }
  static std::string_view spell(BlockFormat::Code code) { return code_names[static_cast<size_t>(code)]; }

  static std::string spell(float value) {
    return spell_literal(DType::f32, bits_of(DType::f32, {.real = value}));
  }
  std::string spell(const Scalar& value) const { return spell_literal(dtype_, bits_of(dtype_, value)); }
  std::string spell(const std::shared_ptr<const Graph>& body) const {
    return spell(references_.bodies.at(body.get()));
  }

  static std::string spell(const IndexedAxis& axis) {
    return fmt::format("(extent {}, stride {}{})", axis.extent, axis.stride, axis.wraps ? ", wraps" : "");
  }

  std::string spell(const Array& data) const {
    if (!fits_inline(data))
      return references_.hash_of ? fmt::format("hash {}", references_.hash_of(data.bytes)) : "";
    std::string text = "data [";
    const int64_t size = byte_size(data.dtype);
    for (int64_t i = 0; i < data.element_count(); ++i) {
      Bits bits = 0;
      std::memcpy(&bits, data.bytes.data() + i * size, size);
      text += (i == 0 ? "" : ", ") + spell_literal(data.dtype, bits);
    }
    return text + ']';
  }

  DType dtype_;
  const References& references_;
  std::string text_;
};

}  // namespace

std::string spell_operation(const Node& node, const References& references) {
  std::string text(name_of(node.op));
  for (size_t i = 0; i < node.operands.size(); ++i)
    text += fmt::format("{} %{}", i == 0 ? "" : ",", node.operands[i]);
  text += std::visit([&](const auto& op) { return AttributePrinter(node.type.dtype, references).print(op); },
                     node.op);
  return fmt::format("{} : {}", text, node.type);
}

std::string spell_region(const Region& region) { return AttributePrinter({}, {}).print(region).substr(1); }

}  // namespace wootz::ir::text
