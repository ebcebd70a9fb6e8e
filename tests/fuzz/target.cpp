#include "fuzz/target.hpp"

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "base/error.hpp"

namespace wootz::fuzz {
namespace {

bool is_safe_to_print(std::string message) {
  std::erase_if(message, [](char c) { return c == '\n' || c == '\\'; });
  return escaped(message) == message;
}

// Bytes::copy_of() rounds small sizes up, which would hide a read past the end.
Bytes exact_copy(std::string_view input) {
  const auto copy = std::make_shared<const std::vector<char>>(input.begin(), input.end());
  return {copy, copy->data(), copy->size()};
}

}  // namespace

void expect(bool condition, std::string_view otherwise) {
  if (condition) return;
  fmt::print(stderr, "finding: {}\n", escaped(otherwise));
  std::abort();
}

std::optional<std::string> refusal_of(std::string_view input) {
  try {
    read_input(exact_copy(input));
    return std::nullopt;
  } catch (const Error& error) {
    const std::string message = error.what();
    // A fuzzer learns these words from the search for them, and puts them into names.
    constexpr std::string_view admission = "This is a bug in Wootz";
    expect(message.find(admission) == message.npos || input.find(admission) != input.npos, message);
    expect(is_safe_to_print(message), "this message is not safe to print: " + message);
    return escaped(message);
  }
}

}  // namespace wootz::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  wootz::fuzz::refusal_of({reinterpret_cast<const char*>(data), size});
  return 0;
}
