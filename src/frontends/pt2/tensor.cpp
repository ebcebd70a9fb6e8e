#include "frontends/pt2/tensor.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/self_overlap.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::pt2 {
namespace {

// The bytes of `source`, as a vector of another dtype.
ops::Value elements_as(ops::Value source, DType dtype) {
  if (source.dtype() == dtype) return source;
  const ir::Size bytes = ir::product(source.shape()) * byte_size(source.dtype());
  return ops::reinterpret(source, {dtype, {ir::floor_divide(bytes, byte_size(dtype))}});
}

// Symbolic sizes are taken at a typical value, since views overlap by construction (expand, unfold) and not
// by accident of size.
std::vector<int64_t> estimates(const ir::Sizes& sizes) {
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
  return ops::all_axes(static_cast<int>(meta.strides.size()));
}

}  // namespace

bool is_contiguous(const TensorMeta& meta) { return is_dense_in_order(meta, axes_of(meta)); }

Tensor::Tensor(ops::Value value)
    : storage_(std::make_shared<Storage>(Storage{value})),
      views_{{Layout::dense(value.shape()), value.dtype()}},
      dtype_(value.dtype()) {}

Tensor Tensor::with_layout(Layout layout) const {
  Tensor alias = as_new_object();
  alias.views_.back().layout = std::move(layout);
  alias.last_reading_.reset();
  return alias;
}

Tensor Tensor::reshaped(const ir::Shape& new_shape) const {
  if (new_shape == shape()) return *this;
  builder().guard_equal(ir::product(shape()), ir::product(new_shape), "the element counts of a reshape");
  Tensor alias = *this;
  if (!layout().is_dense()) alias.views_.push_back({Layout::dense(shape()), views_.back().dtype});
  return alias.with_layout({new_shape, {ir::dense_strides(new_shape), alias.layout().access.offset}});
}

Tensor Tensor::reinterpreted(const ir::Type& type) const {
  if (type.dtype == dtype_) return as_new_object();
  Tensor alias = *this;
  alias.views_.push_back({{}, type.dtype == DType::boolean ? DType::u8 : type.dtype});
  alias.dtype_ = type.dtype;
  return alias.with_layout(Layout::dense(type.shape));
}

Tensor Tensor::in(AliasSet* set) const {
  Tensor member = *this;
  member.alias_set_ = set;
  return member;
}

Tensor Tensor::as_input(std::string_view name) const {
  Tensor object = *this;
  object.input_name_ = name;
  return object;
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

  Layout in_memory;
  for (const int axis : order) {
    in_memory.shape.push_back(whole.shape[axis]);
    in_memory.access.strides.push_back(whole.access.strides[axis]);
  }
  Tensor alias = with_layout({});
  alias.dtype_ = storage_->value.dtype();
  alias.views_ = {{in_memory, alias.dtype_}};
  const ir::Size count = ir::product(whole.shape);
  return alias.reshaped({count}).reinterpreted(
      {dtype_, {ir::floor_divide(count * byte_size(alias.dtype_), byte_size(dtype_))}});
}

ops::Value Tensor::read() const {
  if (alias_set_ != nullptr) alias_set_->note_read();
  if (last_reading_ && last_reading_->storage == storage_->value) return last_reading_->value;
  ops::Value value = storage_->value;
  for (const View& view : views_) value = read_view(elements_as(value, view.dtype), view.layout);
  value = ops::convert(value, dtype_);
  last_reading_ = {storage_->value, value};
  return value;
}

void Tensor::write(ops::Value value) const {
  require(storage_->why_not_writable.empty(), "{}", storage_->why_not_writable);
  require(storage_->value.dtype() != DType::boolean || views_.back().dtype == DType::boolean,
          "it writes other bytes than 0 and 1 to a bool tensor, through view(dtype); clone the view first");
  if (alias_set_ != nullptr) alias_set_->note_write();
  std::vector<ops::Value> sources{storage_->value};
  for (size_t i = 0; i + 1 < views_.size(); ++i)
    sources.push_back(read_view(elements_as(sources[i], views_[i].dtype), views_[i].layout));

  value = ops::broadcast_to(ops::convert(ops::convert(value, dtype_), views_.back().dtype), shape());
  for (size_t i = views_.size(); i-- > 0;) {
    const Layout& view = views_[i].layout;
    const ops::Value source = elements_as(sources[i], views_[i].dtype);
    if (!is_reshape(view, source)) {
      require(!overlaps_itself(estimates(view.shape), estimates(view.access.strides)),
              "it writes to a view whose elements share memory; clone the view first");
      value = ops::update(source, value, view.access);
    }
    value = source == sources[i] ? read_view(value, Layout::dense(source.shape()))
                                 : ops::reinterpret(value, sources[i].type());
  }
  storage_->value = value;
  storage_->written = true;
}

}  // namespace wootz::pt2
