#include "pt2/tensor.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/self_overlap.hpp"
#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"

namespace wootz::pt2 {
namespace {

// Whether a view shows all of `source`, in order.
bool is_reshape(const Layout& view, ir::Value source) {
  return view.access.offset == 0 && view.is_dense() && ir::product(view.shape) == ir::product(source.shape());
}

ir::Value read_view(ir::Value source, const Layout& view) {
  if (!is_reshape(view, source)) return ir::view(source, view.shape, view.access);
  return view.shape == source.shape() ? source : ir::reshape(source, view.shape);
}

// Symbolic sizes are taken at a typical value, since views overlap by construction (expand, unfold) and not
// by accident of size.
std::vector<int64_t> estimates(const std::vector<ir::Size>& sizes) {
  std::vector<int64_t> values;
  for (const ir::Size& size : sizes) values.push_back(ir::estimate(size));
  return values;
}

bool is_dense_in_order(const TensorMeta& meta, const std::vector<int>& order) {
  if (std::ranges::find(meta.sizes, 0, &SymInt::value) != meta.sizes.end()) return true;
  int64_t expected = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t extent = meta.sizes[order[i]].value;
    if (extent != 1 && meta.strides[order[i]].value != expected) return false;
    expected = apply(SizeOp::multiply, expected, extent);
  }
  return true;
}

std::vector<int> axes_of(const TensorMeta& meta) {
  return ir::all_axes(static_cast<int>(meta.strides.size()));
}

}  // namespace

bool is_contiguous(const TensorMeta& meta) { return is_dense_in_order(meta, axes_of(meta)); }

bool Layout::is_dense() const {
  const std::vector<ir::Size> strides = ir::dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && access.strides[axis] != strides[axis]) return false;
  }
  return true;
}

Tensor::Tensor(ir::Value value)
    : storage_(std::make_shared<Storage>(Storage{value})), views_{Layout::dense(value.shape())} {}

Tensor Tensor::with_layout(Layout layout) const {
  Tensor alias = *this;
  alias.views_.back() = std::move(layout);
  alias.last_reading_.reset();
  return alias;
}

Tensor Tensor::reshaped(const ir::Shape& new_shape) const {
  if (new_shape == shape()) return *this;
  builder().guard_equal(ir::product(shape()), ir::product(new_shape), "the element counts of a reshape");
  Tensor alias = *this;
  if (!layout().is_dense()) alias.views_.push_back(Layout::dense(shape()));
  return alias.with_layout({new_shape, {ir::dense_strides(new_shape), alias.layout().access.offset}});
}

void Tensor::record_strides(const TensorMeta& meta) const {
  if (storage_->meta == nullptr) storage_->meta = &meta;
}

Tensor Tensor::memory() const {
  const Layout whole = Layout::dense(storage_->value.shape());
  const TensorMeta* meta = storage_->meta;
  constexpr const char* refusal =
      "strides cannot address a tensor that is part of a larger storage; clone it first";
  if (meta == nullptr || meta->storage_offset.value != 0 || meta->sizes.size() != whole.shape.size()) {
    fail("{}", refusal);
  }
  std::vector<int> order = axes_of(*meta);
  std::ranges::sort(order, std::greater(), [&](int axis) { return meta->strides[axis].value; });
  require(is_dense_in_order(*meta, order), "{}", refusal);

  Tensor alias = with_layout({});
  alias.views_ = {Layout{}};
  for (const int axis : order) {
    alias.views_[0].shape.push_back(whole.shape[axis]);
    alias.views_[0].access.strides.push_back(whole.access.strides[axis]);
  }
  return alias.reshaped({ir::product(whole.shape)});
}

ir::Value Tensor::read() const {
  if (last_reading_ && last_reading_->storage == storage_->value) return last_reading_->value;
  ir::Value value = storage_->value;
  for (const Layout& view : views_) value = read_view(value, view);
  last_reading_ = {storage_->value, value};
  return value;
}

void Tensor::write(ir::Value value) const {
  require(!storage_->read_only,
          "it writes to memory that view(dtype) shares between two dtypes; clone it first");
  std::vector<ir::Value> sources{storage_->value};
  for (size_t i = 0; i + 1 < views_.size(); ++i) sources.push_back(read_view(sources[i], views_[i]));

  value = ir::broadcast_to(ir::convert(value, dtype()), shape());
  for (size_t i = views_.size(); i-- > 0;) {
    if (is_reshape(views_[i], sources[i])) {
      value = read_view(value, Layout::dense(sources[i].shape()));
      continue;
    }
    require(!overlaps_itself(estimates(views_[i].shape), estimates(views_[i].access.strides)),
            "it writes to a view whose elements share memory; clone the view first");
    value = ir::update(sources[i], value, views_[i].access);
  }
  storage_->value = value;
  storage_->written = true;
}

}  // namespace wootz::pt2
