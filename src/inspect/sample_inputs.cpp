#include "inspect/sample_inputs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <utility>

#include "base/error.hpp"
#include "base/half.hpp"
#include "runtime/context.hpp"
#include "runtime/signature.hpp"

namespace wootz::inspect {
namespace {

using runtime::Entry;

// Guards can be any arithmetic, so shapes are found by trial: the preferred sizes, then ever more distant
// ones.
class ShapeSearch {
 public:
  ShapeSearch(const runtime::Program& program, const Entry& entry,
              const std::vector<std::optional<Extents>>& given)
      : program_(program), entry_(entry), given_(given), sizes_(entry.sizes.size()) {
    shapes_.reserve(given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      const runtime::Port& port = entry.inputs[i];
      Extents smallest;
      for (const runtime::Axis& axis : port.axes) smallest.push_back(axis.min);
      views_.push_back({port.dtype, nullptr, shapes_.emplace_back(given[i].value_or(smallest))});
    }
    check_inputs(entry, views_);
  }

  // Throws Error when the entry point refuses this attempt's shapes.
  const std::vector<Extents>& attempt(int64_t distance) {
    std::map<runtime::SizeId, int64_t> chosen;
    for_each_axis(true,
                  [&](const runtime::Axis& axis, size_t, int64_t& extent) { chosen[axis.size] = extent; });
    for_each_axis(false, [&](const runtime::Axis& axis, size_t position, int64_t& extent) {
      extent = chosen.try_emplace(axis.size, guess(axis, position, distance)).first->second;
    });
    evaluate_sizes(entry_, views_, sizes_);
    for_each_axis(false,
                  [&](const runtime::Axis& axis, size_t, int64_t& extent) { extent = sizes_[axis.size]; });

    check_inputs(entry_, views_);
    evaluate_sizes(entry_, views_, sizes_);
    check_sizes(program_, entry_, views_, sizes_);
    return shapes_;
  }

 private:
  template <class Visit>
  void for_each_axis(bool of_given_inputs, const Visit& visit) {
    for (size_t i = 0; i < shapes_.size(); ++i) {
      if (given_[i].has_value() != of_given_inputs) continue;
      for (size_t axis = 0; axis < shapes_[i].size(); ++axis)
        visit(entry_.inputs[i].axes[axis], axis, shapes_[i][axis]);
    }
  }

  int64_t guess(const runtime::Axis& axis, size_t position, int64_t distance) {
    const int64_t preferred = std::clamp<int64_t>(position == 0 ? 1 : 128, axis.min, axis.max);
    const int64_t below =
        std::min(distance, std::max<int64_t>(preferred - std::max<int64_t>(axis.min, 1), 0));
    const int64_t above = std::min(distance, axis.max - preferred);
    return preferred - below + static_cast<int64_t>(random_() % static_cast<uint64_t>(below + above + 1));
  }

  const runtime::Program& program_;
  const Entry& entry_;
  const std::vector<std::optional<Extents>>& given_;
  std::vector<Extents> shapes_;
  std::vector<TensorView> views_;  // Of shapes_.
  std::vector<int64_t> sizes_;
  std::mt19937 random_;
};

template <class T, class Next>
void fill(const Array& array, const Next& next) {
  for (T& element : array.mutable_elements<T>()) element = static_cast<T>(next());
}

}  // namespace

std::vector<Extents> choose_shapes(const runtime::Program& program, const Entry& entry,
                                   const std::vector<std::optional<Extents>>& given) {
  constexpr int attempts = 8192;
  constexpr int attempts_per_distance = 16;
  ShapeSearch search(program, entry, given);
  std::string first_refusal;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    try {
      return search.attempt(attempt / attempts_per_distance);
    } catch (const Error& error) {
      if (attempt == 0) first_refusal = error.what();
    }
  }
  fail("found no input shapes that the model accepts; choose them with --shape. For instance, {}",
       first_refusal);
}

Array sample_array(DType dtype, Extents shape, uint8_t integer, uint32_t seed) {
  Array array = Array::allocate(dtype, std::move(shape));
  std::mt19937 random(seed);
  bool started = false;
  const auto uniform = [&] {
    const float value = static_cast<float>(random() >> 8) * 0x1p-23F - 1;
    // The first is negative, so that however small the tensor, a check meets a logarithm that cannot take it.
    return std::exchange(started, true) ? value : -std::abs(value);
  };
  const auto constant = [&] { return integer; };
  switch (dtype) {
    case DType::boolean:
    case DType::u8:
    case DType::i8: fill<uint8_t>(array, constant); break;
    case DType::i16: fill<int16_t>(array, constant); break;
    case DType::i32: fill<int32_t>(array, constant); break;
    case DType::i64: fill<int64_t>(array, constant); break;
    case DType::f16:
    case DType::bf16: fill<uint16_t>(array, [&] { return to_half_bits(dtype, uniform()); }); break;
    case DType::f32: fill<float>(array, uniform); break;
    case DType::f64: fill<double>(array, uniform); break;
  }
  return array;
}

std::vector<Array> complete_inputs(const std::shared_ptr<const runtime::Model>& model, size_t entry,
                                   const std::vector<std::optional<Array>>& values,
                                   std::vector<std::optional<Extents>> shapes) {
  const runtime::Entry& plan = model->program().entries[entry];
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) continue;
    require(!shapes[i], "input '{}' has both a file and a shape; give one", escaped(plan.inputs[i].name));
    shapes[i] = values[i]->shape;
  }
  const std::vector<Extents> chosen = choose_shapes(model->program(), plan, shapes);
  const auto made_with = [&](uint8_t integer) {
    std::vector<Array> inputs;
    for (uint32_t i = 0; i < values.size(); ++i) {
      inputs.push_back(values[i] ? *values[i] : sample_array(plan.inputs[i].dtype, chosen[i], integer, i));
    }
    return inputs;
  };

  // Ones suit masks, divisors and nearly every index. A table of one row needs zeros.
  try {
    std::vector<Array> trial = made_with(1);
    for (Array& input : trial) input.bytes = Bytes::copy_of(input.bytes.text());  // The call may write to it.
    runtime::Context(model).run(entry, trial);
    return made_with(1);
  } catch (const Error&) {
    return made_with(0);
  }
}

}  // namespace wootz::inspect
