#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <optional>
#include <tuple>

#include "frontends/trace/apply.hpp"

// Records an operation from typed arguments. A trace holds only operands and integer attributes, so the
// arguments are written as those, and read back for the lowering:
//
//   Argument                    The lowering gets
//   Tensor                      ops::Value, of the first tensor's dtype
//   Optional{tensor}            the same, or nothing if it is undefined
//   AnyDType(either of those)   the same, of any dtype
//   Axis{axis}                  int, an axis of the first tensor counted from the start
//   Axes{axes}                  std::vector<int> of those, or of all its axes if there are none
//   bool, int64_t, double, Pair the same, and code is compiled for the value
//   fields<Options>(numbers...) Options{numbers...}, likewise

namespace wootz::trace {

struct Optional {
  const Tensor& tensor;
};
template <class Argument>
struct AnyDType {
  explicit AnyDType(const Argument& argument) : argument(argument) {}
  const Argument& argument;
};
struct Axis {
  int64_t axis;
};
struct Axes {
  Dims axes;
};
using Pair = std::array<int64_t, 2>;
template <class Options, class... Numbers>
struct Fields {
  std::tuple<Numbers...> numbers;
};
template <class Options, class... Numbers>
Fields<Options, Numbers...> fields(Numbers... numbers) {
  return {{numbers...}};
}

template <class Argument>
inline constexpr size_t values_in = 1;
template <class Options, class... Numbers>
inline constexpr size_t values_in<Fields<Options, Numbers...>> = sizeof...(Numbers);

class ArgumentWriter {
 public:
  static constexpr size_t max_values = 10;

  ArgumentWriter(const char* name, const SourceLine& line) : name_(name), line_(line) {}

  void write(const Tensor& tensor) { operands_[operand_count_++] = &tensor; }
  void write(Optional optional) {
    write(optional.tensor.defined());
    if (optional.tensor.defined()) write(optional.tensor);
  }
  template <class Argument>
  void write(AnyDType<Argument> any) {
    write(any.argument);
  }
  void write(Axis axis) { write(axis_of(axis.axis, first_rank(), *operands_[0], line_)); }
  void write(Axes axes) {
    uint64_t bits = axes.axes.empty() ? UINT64_MAX : 0;
    const int64_t rank = first_rank();
    for (const int64_t axis : axes.axes) {
      const uint64_t bit = uint64_t{1} << axis_of(axis, rank, *operands_[0], line_);
      if ((bits & bit) != 0)
        fail_at(line_, "{} of {}: the axes {} repeat", name_, *operands_[0], dims_text(axes.axes));
      bits |= bit;
    }
    write(bits);
  }
  void write(std::integral auto number) { attributes_[attribute_count_++] = static_cast<int64_t>(number); }
  void write(double number) { write(std::bit_cast<int64_t>(number)); }
  void write(Pair pair) {
    write(pair[0]);
    write(pair[1]);
  }
  template <class Options, class... Numbers>
  void write(const Fields<Options, Numbers...>& options) {
    std::apply([&](Numbers... numbers) { (write(numbers), ...); }, options.numbers);
  }

  Operands operands() const { return {operands_.data(), operand_count_}; }
  Dims attributes() const { return std::span(attributes_.data(), attribute_count_); }

 private:
  int64_t first_rank() const { return std::ssize(check_usable(*operands_[0], line_).shape); }

  const char* name_;
  const SourceLine& line_;
  std::array<const Tensor*, max_values> operands_;
  std::array<int64_t, 2 * max_values> attributes_;
  size_t operand_count_ = 0;
  size_t attribute_count_ = 0;
};

// Each read() is given the type that was written.
class ArgumentReader {
 public:
  template <class Argument>
  using Tag = std::type_identity<Argument>;

  explicit ArgumentReader(const Application& application) : application_(application) {}

  ops::Value read(Tag<Tensor>, bool checks_dtype = true) {
    const ops::Value value = application_[next_operand_++];
    require(!checks_dtype || value.dtype() == application_[0].dtype(),
            "the dtypes differ; convert with to()");
    return value;
  }
  std::optional<ops::Value> read(Tag<Optional>, bool checks_dtype = true) {
    return next() != 0 ? std::optional(read(Tag<Tensor>(), checks_dtype)) : std::nullopt;
  }
  template <class Argument>
  auto read(Tag<AnyDType<Argument>>) {
    return read(Tag<Argument>(), false);
  }
  int read(Tag<Axis>) { return static_cast<int>(next()); }
  std::vector<int> read(Tag<Axes>) {
    const int64_t bits = next();
    std::vector<int> axes;
    for (int axis = 0; axis < application_[0].rank(); ++axis) {
      if ((bits >> axis & 1) != 0) axes.push_back(axis);
    }
    return axes;
  }
  template <std::integral Integer>
  Integer read(Tag<Integer>) {
    return static_cast<Integer>(next());
  }
  double read(Tag<double>) { return std::bit_cast<double>(next()); }
  Pair read(Tag<Pair>) { return {next(), next()}; }
  template <class Options, class... Numbers>
  Options read(Tag<Fields<Options, Numbers...>>) {
    return {read(Tag<Numbers>())...};
  }

 private:
  int64_t next() { return application_.attributes[next_attribute_++]; }

  const Application& application_;
  size_t next_operand_ = 0;
  size_t next_attribute_ = 0;
};

// Calls a lowering from braces, which unlike parentheses evaluate its arguments in order.
template <class Lower>
struct LoweredInOrder {
  explicit LoweredInOrder(const auto&... values) : result(Lower()(values...)) {}
  ops::Value result;
};

// `Lower` is a lambda that captures nothing. The first argument is a tensor.
template <class Lower, class... Arguments>
Tensor record(const char* name, const SourceLine& line, Lower /*lower*/, const Arguments&... arguments) {
  static_assert((values_in<Arguments> + ...) <= ArgumentWriter::max_values);
  ArgumentWriter writer(name, line);
  (writer.write(arguments), ...);
  const auto lower = [](const Application& application) {
    ArgumentReader reader(application);
    return LoweredInOrder<Lower>{reader.read(ArgumentReader::Tag<Arguments>())...}.result;
  };
  return apply({name, lower}, writer.operands(), writer.attributes(), {}, line);
}

}  // namespace wootz::trace
