#pragma once

#include "compiler/codegen/generated_kernel.hpp"

namespace wootz::codegen {

// Builds one kernel's body, and the lists of buffers, sizes and checks that its text refers to.
class Writer {
 public:
  // `results` are the nodes whose memory the kernel writes.
  Writer(const ir::Graph& graph, std::vector<ir::NodeId> results)
      : graph_(graph), results_(std::move(results)) {}

  GeneratedKernel& kernel() { return kernel_; }

  // A pointer to a node's memory.
  std::string buffer(ir::NodeId id);
  // A pointer to the first element of a node that may be a view.
  std::string start_of(ir::NodeId id);
  // A literal, or a variable that the launch sets.
  std::string size(const ir::Size& size);
  // Never a literal, so that one kernel serves every value.
  std::string argument(const ir::Size& size);
  // As size(), to divide by. With reciprocals, a variable is `by3`, a Divisor that stands for `size3`.
  std::string divisor(const ir::Size& size);
  void divide_by_reciprocals() { has_reciprocals_ = true; }
  // `base + offset + coordinate * stride + ...`. The base may be empty.
  std::string address(std::string base, const ir::Size& offset, const std::vector<std::string>& coordinates,
                      const ir::Sizes& strides);
  // The number by which the kernel reports this check.
  size_t check(const KernelCheck& check, ir::NodeId node, size_t part);
  std::string new_name(std::string_view prefix) { return fmt::format("{}{}", prefix, names_++); }

  // A line that ends with "{" indents those after it, until one that starts with "}".
  template <class... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... arguments) {
    append(fmt::vformat(format, fmt::make_format_args(arguments...)));
  }

  // Opens a loop of a new variable from 0 to `extent`, which a line "}" closes.
  void open_loop(std::string_view variable, const ir::Size& extent) {
    line("for (Index {0} = 0; {0} < {1}; ++{0}) {{", variable, size(extent));
  }

  // One line of a designated initialiser: ".rows = 128, .columns = size0,".
  void size_fields(std::initializer_list<std::pair<std::string_view, ir::Size>> fields);

  // Declares a constant, and gives its name.
  std::string constant(const std::string& expression);

  // What the body needs declared: these, and an Index for each of the kernel's sizes, as `size0` and so on.
  struct Pointer {
    ir::NodeId node;
    std::string element;  // "const f32"
    std::string name;
  };
  const std::vector<Pointer>& pointers() const { return pointers_; }
  const std::vector<size_t>& divisors() const { return divisors_; }

  GeneratedKernel finish() && { return std::move(kernel_); }

 private:
  void append(std::string_view line);

  const ir::Graph& graph_;
  std::vector<ir::NodeId> results_;
  GeneratedKernel kernel_;
  std::vector<std::pair<ir::NodeId, size_t>> checked_;
  std::vector<Pointer> pointers_;
  std::vector<size_t> divisors_;
  bool has_reciprocals_ = false;
  int indent_ = 1;
  int names_ = 0;
};

// The element type in generated code.
std::string_view type_name(DType dtype);
// The coordinates of `position` in a row-major shape, as expressions.
std::vector<std::string> coordinates_of(Writer& writer, const std::string& position, const ir::Shape& shape);

template <class Text>
std::string joined(const std::vector<Text>& parts, std::string_view separator = ", ") {
  std::string text;
  for (const Text& part : parts) text.append(text.empty() ? "" : separator).append(part);
  return text;
}

}  // namespace wootz::codegen
