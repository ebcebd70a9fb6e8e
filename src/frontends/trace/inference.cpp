#include "frontends/trace/inference.hpp"

#include <array>

#include "base/hash.hpp"
#include "frontends/trace/per_thread.hpp"

namespace wootz::trace {
namespace {

struct MemoEntry {
  std::vector<int64_t> key;
  ResultType type;
};

// A new entry takes the place of whichever had its slot.
constexpr int slot_bits = 9;

struct Memo {
  std::array<MemoEntry, size_t{1} << slot_bits> entries;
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

  MemoEntry& entry = memo.entries[hash >> (64 - slot_bits)];
  if (entry.key == key) return entry.type;
  ResultType type;
  try {
    type = lower_alone(operation, operands, attributes, sizes);
  } catch (const Error& error) {
    fail_at(line, "{}{}: {}", operation.name, describe(operands), error.what());
  }
  check_shape(type.shape, type.dtype, line);
  entry = {key, std::move(type)};
  return entry.type;
}

}  // namespace wootz::trace
