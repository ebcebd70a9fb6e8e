// Views only work out a shape, strides and an offset. A trace records those when an operation uses the view.

#include <algorithm>

#include "frontends/trace/recorder.hpp"

namespace wootz {

using namespace trace;

namespace {

// `change` gets a view of the whole tensor.
template <class Change>
Tensor view(const Tensor& whole, SourceLine line, const Change& change) {
  check_usable(whole, line);
  Tensor tensor = Body::view_of(whole);
  Body& body = Body::of(tensor);
  change(body);
  body.contiguous = is_dense({body.dtype, nullptr, body.shape, body.strides});
  if (Recording& recording = thread_recording(); recording.id() != 0) recording.note_view(body, whole, line);
  return tensor;
}

void remove_axis(Body& body, size_t axis) {
  body.shape.erase(body.shape.begin() + static_cast<ptrdiff_t>(axis));
  body.strides.erase(body.strides.begin() + static_cast<ptrdiff_t>(axis));
}

// Fills in a -1, or gives false if the shape cannot have that many elements.
bool complete(std::vector<int64_t>& shape, int64_t elements) {
  int64_t* unknown = nullptr;
  int64_t known = 1;
  for (int64_t& extent : shape) {
    if (extent == -1 && unknown == nullptr) {
      unknown = &extent;
    } else if (extent < 0 || __builtin_mul_overflow(known, extent, &known)) {
      return false;
    }
  }
  if (unknown == nullptr) return known == elements;
  if (known == 0) return false;
  *unknown = elements / known;
  return elements % known == 0;
}

}  // namespace

Tensor Tensor::permute(Dims axes, SourceLine line) const {
  return view(*this, line, [&](Body& body) {
    uint64_t seen = 0;
    for (size_t i = 0; i < std::max(axes.size(), body.shape.size()); ++i) {
      const size_t axis = axes.size() == body.shape.size() ? axis_of(axes[i], rank(), *this, line) : max_rank;
      if (axis == max_rank || (seen >> axis & 1) != 0)
        fail_at(line, "{} is not a permutation of the axes of {}", dims_text(axes), *this);
      seen |= uint64_t{1} << axis;
      body.shape[i] = body_->shape[axis];
      body.strides[i] = body_->strides[axis];
    }
  });
}

Tensor Tensor::transpose(int64_t a, int64_t b, SourceLine line) const {
  return view(*this, line, [&](Body& body) {
    const size_t first = axis_of(a, rank(), *this, line);
    const size_t second = axis_of(b, rank(), *this, line);
    std::swap(body.shape[first], body.shape[second]);
    std::swap(body.strides[first], body.strides[second]);
  });
}

Tensor Tensor::slice(int64_t axis, int64_t start, int64_t stop, int64_t step, SourceLine line) const {
  if (step < 1) fail_at(line, "the step of a slice must be positive, not {}; flip() reverses an axis", step);
  return view(*this, line, [&](Body& body) {
    const size_t along = axis_of(axis, rank(), *this, line);
    int64_t& extent = body.shape[along];
    const auto bounded = [&](int64_t position) {
      return std::clamp<int64_t>(position < 0 ? position + extent : position, 0, extent);
    };
    const int64_t first = bounded(start);
    const int64_t length = bounded(stop) - first;
    extent = length > 0 ? (length - 1) / step + 1 : 0;
    if (extent > 0) body.offset += first * body.strides[along];
    if (extent > 1) body.strides[along] *= step;
  });
}

Tensor Tensor::select(int64_t axis, int64_t position, SourceLine line) const {
  return view(*this, line, [&](Body& body) {
    const size_t along = axis_of(axis, rank(), *this, line);
    const int64_t extent = body.shape[along];
    if (position < -extent || position >= extent)
      fail_at(line, "position {} is out of range for axis {} of {}", position, along, *this);
    body.offset += (position < 0 ? position + extent : position) * body.strides[along];
    remove_axis(body, along);
  });
}

Tensor Tensor::flip(int64_t axis, SourceLine line) const {
  return view(*this, line, [&](Body& body) {
    const size_t along = axis_of(axis, rank(), *this, line);
    body.offset += std::max<int64_t>(body.shape[along] - 1, 0) * body.strides[along];
    body.strides[along] = -body.strides[along];
  });
}

Tensor Tensor::unsqueeze(int64_t axis, SourceLine line) const {
  return view(*this, line, [&](Body& body) {
    const auto along = static_cast<ptrdiff_t>(axis_of(axis, rank() + 1, *this, line));
    body.strides.insert(body.strides.begin() + along,
                        along == rank() ? 1 : body.strides[along] * body.shape[along]);
    body.shape.insert(body.shape.begin() + along, 1);
    check_shape(body.shape, body.dtype, line);
  });
}

Tensor Tensor::squeeze(int64_t axis, SourceLine line) const {
  return view(*this, line, [&](Body& body) {
    const size_t along = axis_of(axis, rank(), *this, line);
    if (body.shape[along] != 1)
      fail_at(line, "cannot squeeze axis {} of {}: its size is not 1", along, *this);
    remove_axis(body, along);
  });
}

Tensor Tensor::broadcast_to(Dims shape, SourceLine line) const {
  return view(*this, line, [&](Body& body) {
    check_shape(shape, body.dtype, line);
    const auto refuse = [&] { fail_at(line, "cannot broadcast {} to {}", *this, dims_text(shape)); };
    if (shape.size() < body.shape.size()) refuse();
    const size_t added = shape.size() - body.shape.size();
    body.shape.insert(body.shape.begin(), added, 1);
    body.strides.insert(body.strides.begin(), added, 0);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (body.shape[axis] == shape[axis]) continue;
      if (body.shape[axis] != 1) refuse();
      body.shape[axis] = shape[axis];
      body.strides[axis] = 0;
    }
  });
}

Tensor Tensor::reshape(Dims shape, SourceLine line) const {
  return view(contiguous(line), line, [&](Body& body) {
    body.shape.assign(shape.begin(), shape.end());
    if (!complete(body.shape, element_count()))
      fail_at(line, "cannot reshape {} to {}", *this, dims_text(shape));
    check_shape(body.shape, body.dtype, line);
    body.set_dense_strides();
  });
}

}  // namespace wootz
