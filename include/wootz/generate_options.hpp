#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wootz/reply.hpp"

namespace wootz {

// One turn of a chat.
struct Message {
  std::string role;  // Such as "system", "user" or "assistant".
  std::string content;
};

// What a chat template is given besides the messages. See docs/reference/text.md.
struct TemplateOptions {
  std::string tools = {};      // JSON: a list of objects. Empty: no tools.
  std::string variables = {};  // JSON: an object, with "documents" or whatever else the template reads.
  // Whether the text ends with the start of a reply. Empty: yes, unless a message is continued.
  std::optional<bool> add_generation_prompt = {};
  // Whether the text ends within the last message, after this field of it, for the model to go on from.
  bool continue_final_message = false;
  std::string continued_field = "content";
  // The name of one of the file's templates, or the source of another. Empty: the file's "tool_use" if it has
  // one and there are tools, and otherwise its default.
  std::string chat_template = {};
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

enum class ToolChoice : uint8_t { automatic, none, required };

// See docs/guides/language-models.md.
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
  TemplateOptions chat = {};

  // Taken from the logit of a token that the reply has used: once, and once for each use.
  double presence_penalty = 0;
  double frequency_penalty = 0;
  std::map<int32_t, double> logit_bias = {};  // Added to the logits of these tokens.
  // Gives the log-probability of each token, and of this many of the likeliest in its place.
  std::optional<int64_t> logprobs = {};
  int64_t n = 1;  // How many replies, each sampled on its own.

  // At most one of these four says what the text must be. Reasoning is free.
  bool json = false;             // Any JSON object.
  std::string json_schema = {};  // JSON.
  std::string regex = {};
  std::string grammar = {};  // In GBNF, with a rule named root.

  // Of a chat with tools.
  ToolChoice tool_choice = ToolChoice::automatic;
  std::string tool_name = {};  // The tool that must be called. It implies ToolChoice::required.
  bool parallel_tool_calls = true;
  // Whether a chat's reasoning is kept apart from its text. Empty: only with tools or a form for the text.
  std::optional<bool> separate_reasoning = {};
};

}  // namespace wootz
