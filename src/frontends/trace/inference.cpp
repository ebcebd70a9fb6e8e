#include "frontends/trace/inference.hpp"

#include <array>

#include "base/hash.hpp"
#include "base/per_thread.hpp"

namespace wootz::trace {
namespace {

struct MemoEntry {
  std::vector<int64_t> key;
  ResultType type;
};

// A hash table with linear probing, so that two operations of one function never evict each other. It is
// emptied when it is half full.
struct Memo {
  static constexpr int slot_bits = 11;

  // The one with `key`, or else an empty one.
  MemoEntry& find(uint64_t hash) {
    size_t slot = hash >> (64 - slot_bits);
    while (!entries[slot].key.empty() && entries[slot].key != key) slot = (slot + 1) % entries.size();
    return entries[slot];
  }

  const ResultType& add(uint64_t hash, ResultType type) {
    if (++count > entries.size() / 2) {
      entries.fill({});
      count = 1;
    }
    return (find(hash) = {key, std::move(type)}).type;
  }

  std::array<MemoEntry, size_t{1} << slot_bits> entries;
  size_t count = 0;
  std::vector<int64_t> key;
};

ResultType lower_alone(const Operation& operation, Operands operands, Dims attributes, Dims sizes) {
  ops::Builder builder;
  Application application = {builder, {}, attributes, {sizes.begin(), sizes.end()}};
  for (const Tensor* operand : operands) {
    const Body& body = Body::of(*operand);
    application.operands.push_back(builder.input("", {body.dtype, {body.shape.begin(), body.shape.end()}}));
  }
  const ops::Value result = operation.lower(application);
  ResultType type = {result.dtype()};
  for (const ir::Size& extent : result.shape()) type.shape.push_back(extent.value());
  return type;
}

std::string describe(Operands operands) {
  std::string text;
  for (const Tensor* operand : operands) {
    if (!Body::of(*operand).is_number) text += fmt::format("{}{}", text.empty() ? " of " : " and ", *operand);
  }
  return text;
}

}  // namespace

const ResultType& infer(const Operation& operation, Operands operands, Dims attributes, Dims sizes,
                        SourceLine line) {
  Memo& memo = PerThread<Memo>::get();
  std::vector<int64_t>& key = memo.key;
  uint64_t hash = 0;
  const auto add_to_key = [&](int64_t head, Dims values) {
    key.push_back(head);
    key.push_back(std::ssize(values));
    hash = hash_combine(hash, head);
    for (const int64_t value : values) hash = hash_combine(hash, key.emplace_back(value));
  };
  key.clear();
  add_to_key(reinterpret_cast<intptr_t>(operation.lower), attributes);
  add_to_key(0, sizes);
  for (const Tensor* operand : operands) {
    const Body& body = Body::of(*operand);
    add_to_key(static_cast<int64_t>(body.dtype), body.shape);
  }

  if (const MemoEntry& entry = memo.find(hash); !entry.key.empty()) return entry.type;
  ResultType type;
  try {
    type = lower_alone(operation, operands, attributes, sizes);
  } catch (const Error& error) {
    fail_at(line, "{}{}: {}", operation.name, describe(operands), error.what());
  }
  check_shape(type.shape, type.dtype, line);
  return memo.add(hash, std::move(type));
}

}  // namespace wootz::trace
