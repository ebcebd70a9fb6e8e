#include "ir/kv_cache.hpp"

#include "base/zero_pages.hpp"
#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"

namespace wootz::ir {

KvCache remember(const std::string& name, const CacheShape& shape, Value keys, Value values,
                 Value positions) {
  Builder& builder = keys.builder();
  const Value slots =
      pointwise(ScalarOp::fmod, {positions, builder.fill_integer(positions.type(), shape.slots)});
  const auto keep = [&](const char* suffix, Value x) {
    const std::vector<int64_t> extents = {x.extent(1).value(), shape.slots, x.extent(2).value()};
    const auto bytes =
        static_cast<size_t>(product({extents[0], extents[1], extents[2], byte_size(shape.dtype)}).value());
    const Value before = builder.state(name + suffix, {shape.dtype, extents, zero_pages(bytes)});
    const Value after = scatter(before, select_by_index(before, 1, {slots}, false),
                                transpose(convert(x, shape.dtype), 0, 1), false);
    builder.write(before, after);
    return after;
  };
  const Value kept_keys = keep(".keys", keys);
  return {kept_keys, keep(".values", values), shape.window};
}

Value cached_attention(Value q, const KvCache& cache, Value positions, double scale) {
  return q.builder().add(CachedAttention{static_cast<float>(scale), cache.window},
                         {q, cache.keys, cache.values, positions}, q.type());
}

}  // namespace wootz::ir
