#include "base/tensor_view.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace wootz {
namespace {

bool is_empty(const TensorView& view) { return std::ranges::find(view.shape, 0) != view.shape.end(); }

// Calls copy(address, bytes) for each contiguous run below `axis`, in row-major order.
template <int64_t element_bytes, class Copy>
void for_each_run(const TensorView& view, size_t axis, std::byte* start, Copy& copy) {
  const int64_t extent = view.shape[axis];
  const int64_t step = view.strides[axis] * element_bytes;
  if (axis + 1 < view.shape.size()) {
    for (int64_t i = 0; i < extent; ++i) for_each_run<element_bytes>(view, axis + 1, start + i * step, copy);
  } else if (step == element_bytes) {
    copy(start, extent * element_bytes);
  } else {
    for (int64_t i = 0; i < extent; ++i) copy(start + i * step, element_bytes);
  }
}

template <class Copy>
void for_each_run(const TensorView& view, Copy copy) {
  if (is_empty(view)) return;
  auto* start = static_cast<std::byte*>(view.data);
  if (is_dense(view)) return copy(start, dense_bytes(view));
  switch (byte_size(view.dtype)) {
    case 1: return for_each_run<1>(view, 0, start, copy);
    case 2: return for_each_run<2>(view, 0, start, copy);
    case 4: return for_each_run<4>(view, 0, start, copy);
    case 8: return for_each_run<8>(view, 0, start, copy);
    default: unreachable();
  }
}

}  // namespace

size_t dense_bytes(const TensorView& view) {
  if (is_empty(view)) return 0;
  int64_t bytes = byte_size(view.dtype);
  for (const int64_t extent : view.shape) {
    require(!__builtin_mul_overflow(bytes, extent, &bytes), "a tensor of more than 2^63 bytes is too large");
  }
  return static_cast<size_t>(bytes);
}

bool is_dense(const TensorView& view) {
  uint64_t dense_stride = 1;
  for (size_t axis = view.strides.size(); axis-- > 0;) {
    if (view.shape[axis] != 1 && static_cast<uint64_t>(view.strides[axis]) != dense_stride)
      return is_empty(view);
    dense_stride *= static_cast<uint64_t>(view.shape[axis]);
  }
  return true;
}

AddressRange address_range(const TensorView& view) {
  if (is_empty(view)) return {};
  const auto origin = reinterpret_cast<intptr_t>(view.data);
  if (view.strides.empty()) return {origin, origin + static_cast<intptr_t>(dense_bytes(view))};
  AddressRange range = {origin, origin + byte_size(view.dtype)};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t reach = (view.shape[axis] - 1) * view.strides[axis] * byte_size(view.dtype);
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

bool may_overlap(const TensorView& a, const TensorView& b) {
  return address_range(a).overlaps(address_range(b));
}

bool shares_memory(const TensorView& a, const TensorView& b, std::vector<AddressRange>& runs) {
  if (!may_overlap(a, b)) return false;
  const auto range_of = [](const std::byte* run, size_t bytes) {
    return AddressRange{reinterpret_cast<intptr_t>(run), reinterpret_cast<intptr_t>(run + bytes)};
  };
  runs.clear();
  for_each_run(a, [&](const std::byte* run, size_t bytes) { runs.push_back(range_of(run, bytes)); });
  // A view's runs are equally long, so this sorts their ends too.
  std::ranges::sort(runs, {}, &AddressRange::begin);
  bool shares = false;
  for_each_run(b, [&](const std::byte* run, size_t bytes) {
    const AddressRange range = range_of(run, bytes);
    const auto first = std::ranges::upper_bound(runs, range.begin, {}, &AddressRange::end);
    shares = shares || (first != runs.end() && first->overlaps(range));
  });
  return shares;
}

void copy_to_dense(const TensorView& view, std::byte* dense) {
  for_each_run(view, [dense](const std::byte* run, size_t bytes) mutable {
    std::memcpy(dense, run, bytes);
    dense += bytes;
  });
}

void copy_from_dense(const std::byte* dense, const TensorView& view) {
  for_each_run(view, [dense](std::byte* run, size_t bytes) mutable {
    std::memcpy(run, dense, bytes);
    dense += bytes;
  });
}

}  // namespace wootz
