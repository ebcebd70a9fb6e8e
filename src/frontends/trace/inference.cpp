#include "frontends/trace/inference.hpp"

#include <array>

#include "base/hash.hpp"
#include "frontends/trace/per_thread.hpp"

namespace wootz::trace {
namespace {

struct Answer {
  std::vector<int64_t> question;
  ResultType type;
};

// A new answer takes the place of whichever had its slot.
constexpr int slot_bits = 9;

struct Memo {
  std::array<Answer, size_t{1} << slot_bits> answers;
  std::vector<int64_t> question;
};

ResultType lower_alone(const Operation& operation, Operands operands, Dims settings, Dims sizes) {
  ops::Builder builder;
  Application application = {builder, {}, settings, {sizes.begin(), sizes.end()}};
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

const ResultType& infer(const Operation& operation, Operands operands, Dims settings, Dims sizes,
                        SourceLine line) {
  Memo& memo = PerThread<Memo>::get();
  std::vector<int64_t>& question = memo.question;
  uint64_t hash = 0;
  const auto ask = [&](int64_t head, Dims values) {
    question.push_back(head);
    question.push_back(std::ssize(values));
    hash = hash_combine(hash, head);
    for (const int64_t value : values) hash = hash_combine(hash, question.emplace_back(value));
  };
  question.clear();
  ask(reinterpret_cast<intptr_t>(operation.lower), settings);
  ask(0, sizes);
  for (const Tensor* operand : operands) {
    const Body& body = Body::of(*operand);
    ask(static_cast<int64_t>(body.dtype), body.shape);
  }

  Answer& answer = memo.answers[hash >> (64 - slot_bits)];
  if (answer.question == question) return answer.type;
  ResultType type;
  try {
    type = lower_alone(operation, operands, settings, sizes);
  } catch (const Error& error) {
    fail_at(line, "{}{}: {}", operation.name, describe(operands), error.what());
  }
  check_shape(type.shape, type.dtype, line);
  answer = {question, std::move(type)};
  return answer.type;
}

}  // namespace wootz::trace
