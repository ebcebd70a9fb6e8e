#include "compiler/codegen/writer.hpp"

#include <algorithm>

#include "compiler/ir/access.hpp"

namespace wootz::codegen {

using namespace ir;

namespace {

// The item's place in the list, and whether it had to be added.
template <class T>
std::pair<size_t, bool> find_or_add(std::vector<T>& list, const T& item) {
  const auto index = static_cast<size_t>(std::ranges::find(list, item) - list.begin());
  const bool added = index == list.size();
  if (added) list.push_back(item);
  return {index, added};
}

}  // namespace

std::string Writer::buffer(NodeId id) {
  const auto [index, added] = find_or_add(kernel_.buffers, id);
  if (added) {
    const bool written = std::ranges::count(results_, id) > 0;
    pointers_.push_back({id, fmt::format("{}{}", written ? "" : "const ", type_name(graph_[id].type.dtype)),
                         fmt::format("{}{}", written ? "out" : "in", index)});
  }
  return pointers_[index].name;
}

std::string Writer::start_of(NodeId id) {
  return address(buffer(source_of(graph_, id)), access_of(graph_[id]).offset, {}, {});
}

std::string Writer::size(const Size& size) { return size.is_static() ? to_string(size) : argument(size); }

std::string Writer::divisor(const Size& size) {
  if (size.is_static() || !has_reciprocals_) return this->size(size);
  const size_t index = find_or_add(kernel_.sizes, size).first;
  find_or_add(divisors_, index);
  return fmt::format("by{}", index);
}

std::string Writer::argument(const Size& size) {
  return fmt::format("size{}", find_or_add(kernel_.sizes, size).first);
}

std::string Writer::address(std::string base, const Size& offset, const std::vector<std::string>& coordinates,
                            const Sizes& strides) {
  std::vector<std::string> terms;
  if (!base.empty()) terms.push_back(std::move(base));
  // Never a literal, so that one kernel serves every slice of a tensor.
  if (offset != 0) terms.push_back(argument(offset));
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    if (strides[axis] == 0) continue;
    terms.push_back(strides[axis] == 1 ? coordinates[axis] : coordinates[axis] + " * " + size(strides[axis]));
  }
  return terms.empty() ? "0" : joined(terms, " + ");
}

size_t Writer::check(const KernelCheck& check, NodeId node, size_t part) {
  const auto [index, added] = find_or_add(checked_, {node, part});
  if (added) kernel_.checks.push_back(check);
  return index;
}

void Writer::append(std::string_view line) {
  if (line.starts_with('}')) --indent_;
  kernel_.body.append(2 * static_cast<size_t>(indent_), ' ').append(line).append("\n");
  if (line.ends_with('{')) ++indent_;
}

void Writer::size_fields(std::initializer_list<std::pair<std::string_view, ir::Size>> fields) {
  std::vector<std::string> texts;
  for (const auto& [name, value] : fields) texts.push_back(fmt::format(".{} = {},", name, size(value)));
  line("{}", joined(texts, " "));
}

std::string Writer::constant(const std::string& expression) {
  std::string name = new_name("v");
  line("const auto {} = {};", name, expression);
  return name;
}

std::string_view type_name(DType dtype) {
  constexpr std::string_view names[] = {"boolean", "u8",  "i8",   "i16", "i32",
                                        "i64",     "f16", "bf16", "f32", "f64"};
  static_assert(std::size(names) == std::size(all_dtypes));
  return names[static_cast<size_t>(dtype)];
}

std::vector<std::string> coordinates_of(Writer& writer, const std::string& position, const Shape& shape) {
  const Sizes strides = dense_strides(shape);
  std::vector<std::string> coordinates(shape.size(), position);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] != 1) coordinates[axis] += " / " + writer.divisor(strides[axis]);
    if (axis > 0) coordinates[axis] += " % " + writer.divisor(shape[axis]);
  }
  return coordinates;
}

}  // namespace wootz::codegen
