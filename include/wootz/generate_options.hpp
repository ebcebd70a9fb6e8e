#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace wootz {

// One turn of a chat.
struct Message {
  std::string role;  // "system", "user" or "assistant".
  std::string content;
};

// A number that is the model's own until you give one. Until then it reads as the value that a model gets if
// its file has none.
template <class Number>
class Setting {
 public:
  constexpr Setting(Number value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  static constexpr Setting unless_in_file(Number value) {
    Setting setting = value;
    setting.is_given_ = false;
    return setting;
  }

  constexpr bool is_given() const { return is_given_; }
  constexpr operator Number() const { return value_; }  // NOLINT(google-explicit-constructor)
  constexpr Setting& operator+=(Number other) { return *this = value_ + other; }
  constexpr Setting& operator-=(Number other) { return *this = value_ - other; }
  constexpr Setting& operator*=(Number other) { return *this = value_ * other; }
  constexpr Setting& operator/=(Number other) { return *this = value_ / other; }

 private:
  Number value_;
  bool is_given_ = true;
};

// See docs/llm.md.
struct GenerateOptions {
  std::optional<int64_t> max_tokens = {};  // Empty: until the model ends, or the context is full.
  Setting<double> temperature = Setting<double>::unless_in_file(0.8);  // Zero takes the likeliest token.
  Setting<int64_t> top_k = Setting<int64_t>::unless_in_file(40);       // Zero keeps all.
  Setting<double> top_p = Setting<double>::unless_in_file(0.95);
  Setting<double> min_p = Setting<double>::unless_in_file(0.05);
  Setting<double> repeat_penalty = Setting<double>::unless_in_file(1);
  std::optional<uint64_t> seed = {};  // Empty: another each time.
  std::vector<std::string> stop = {};
  bool parse_special = false;         // Of a prompt. In a chat message, such text always stays text.
  std::optional<bool> thinking = {};  // Of a chat. Empty: as the model's template has it.
};

// Why a text has ended.
enum class Ending : uint8_t { end_token, stop_string, max_tokens, context_full, cancelled };

}  // namespace wootz
