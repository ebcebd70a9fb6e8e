#include "language/reply/arguments.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

using Status = ArgumentReader::Status;
constexpr size_t nowhere = std::string_view::npos;

bool is_among(char c, std::string_view characters) { return characters.find(c) != nowhere; }
bool is_in_word(char c) { return (c > 0 && std::isalnum(c) != 0) || is_among(c, "+-."); }

std::string_view cut(std::string_view& input, size_t size) {
  const std::string_view taken = input.substr(0, size);
  input.remove_prefix(taken.size());
  return taken;
}

std::string json_escaped(std::string_view text) {
  const std::string quoted = json_string(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string_view json_word(std::string_view word) {
  return word == "None" ? "null" : word == "True" ? "true" : word == "False" ? "false" : word;
}

// Takes text up to one of `ends`, and that too.
Status read_raw(const Patterns& ends, std::string_view& input, std::string_view& text) {
  const auto [at, end] = search(ends, input, false);
  const size_t special = input.find(special_begin);
  text = cut(input, std::min(at, special));
  if (special < at) return Status::malformed;
  input.remove_prefix(end.size);
  return end.verdict == Match::yes ? Status::closed : Status::open;
}

// Only has to find the end.
class JsonArguments : public ArgumentReader {
 public:
  explicit JsonArguments(char opener = '{') : opener_(opener) {}

  Status read(std::string_view& input, std::string& json) override {
    for (; !input.empty(); input.remove_prefix(1)) {
      const char c = input[0];
      if (depth_ == 0 && is_among(c, white_space)) continue;
      if (c == special_begin || (depth_ == 0 && c != opener_)) return Status::malformed;
      if (in_string_) {
        in_string_ = is_escaped_ || c != '"';
        is_escaped_ = !is_escaped_ && c == '\\';
      } else {
        if (!is_in_word(c) && !is_among(c, "{}[],:\"") && !is_among(c, white_space)) return Status::malformed;
        in_string_ = c == '"';
        depth_ += is_among(c, "{[") ? 1 : is_among(c, "}]") ? -1 : 0;
      }
      json += c;
      if (depth_ > 0) continue;
      input.remove_prefix(1);
      return Status::closed;
    }
    return Status::open;
  }

 private:
  char opener_;
  int64_t depth_ = 0;
  bool in_string_ = false, is_escaped_ = false;
};

class GemmaArguments : public ArgumentReader {
 public:
  explicit GemmaArguments(const std::string& quote) : quote_{quote} {}

  Status read(std::string_view& input, std::string& json) override {
    while (!input.empty()) {
      const char c = input[0];
      if (brackets_.empty() && c != '{' && !is_among(c, white_space)) return Status::malformed;
      if (in_string_) {
        std::string_view text;
        const Status status = read_raw(quote_, input, text);
        json += json_escaped(text);
        if (status != Status::closed) return status;
        json += '"';
        in_string_ = false;
      } else if (is_among(c, white_space)) {
        input.remove_prefix(1);
      } else if (const Match quote = match(quote_, input, false); quote.verdict != Match::no) {
        if (quote.verdict == Match::undecided) return Status::open;
        input.remove_prefix(quote.size);
        json += '"';
        in_string_ = true;
        expects_key_ = false;
      } else if (expects_key_ ? c != '}' : is_in_word(c)) {
        if (const Status status = read_word(input, json); status != Status::closed) return status;
      } else if (is_among(c, "{}[],:")) {
        read_punctuation(cut(input, 1)[0], json);
        if (brackets_.empty()) return Status::closed;
      } else {
        return Status::malformed;
      }
    }
    return Status::open;
  }

 private:
  // A key, a number or a constant.
  Status read_word(std::string_view& input, std::string& json) {
    const std::string_view start = input.substr(0, longest_word + 1);
    const auto ends = [&](char c) { return expects_key_ ? is_among(c, ":{}\xff") : !is_in_word(c); };
    const size_t size = std::ranges::find_if(start, ends) - start.begin();
    if (size == start.size()) return size > longest_word ? Status::malformed : Status::open;
    if (expects_key_ && input[size] != ':') return Status::malformed;
    const std::string_view word = cut(input, size);
    json += std::exchange(expects_key_, false) ? json_string(trimmed(word)) : std::string(json_word(word));
    return Status::closed;
  }

  void read_punctuation(char c, std::string& json) {
    json += c;
    if (is_among(c, ",:")) json += ' ';
    if (is_among(c, "{[")) brackets_ += c;
    if (is_among(c, "}]")) brackets_.pop_back();
    expects_key_ = is_among(c, "{,") && brackets_.ends_with('{');
  }

  Patterns quote_;
  std::string brackets_;  // Those that are open.
  bool in_string_ = false, expects_key_ = false;
};

// A value is raw text, so only the tool's schema can tell the string 1 from the number.
class XmlArguments : public ArgumentReader {
 public:
  explicit XmlArguments(const Tool& tool) : tool_(tool) {}

  Status read(std::string_view& input, std::string& json) override {
    while (!input.empty()) {
      if (place_ == Place::between) {
        if (const std::optional<Status> status = read_key(input, json)) return *status;
      } else if (place_ == Place::after_key) {
        if (input[0] == '\n') input.remove_prefix(1);
        place_ = Place::before_value;
        if (types_ == json_type::string) json += '"';
      } else if (place_ == Place::before_value) {
        // An array or an object that cannot be a string is passed on at once, and may hold the closing tag.
        is_passed_on_ = (types_ & json_type::string) == 0 && is_among(input[0], "{[");
        nested_ = JsonArguments(input[0]);
        place_ = is_passed_on_ ? Place::in_json : Place::in_value;
      } else if (place_ == Place::in_json) {
        if (const Status status = nested_.read(input, json); status != Status::closed) return status;
        place_ = Place::in_value;
      } else {
        static const Patterns ends = {"\n</parameter>", "</parameter>"};
        std::string_view text;
        const Status status = read_raw(ends, input, text);
        add_to_value(text, json);
        if (status != Status::closed) return status;
        json += types_ == json_type::string ? "\"" : held_value();
        held_.clear();
        place_ = Place::between;
      }
    }
    return Status::open;
  }

  void flush(std::string& json) override {
    if (!held_.empty()) json += (types_ & json_type::string) != 0 ? '"' + json_escaped(held_) : held_;
  }

 private:
  enum class Place : uint8_t { between, after_key, before_value, in_json, in_value };

  // Nothing if it has read one.
  std::optional<Status> read_key(std::string_view& input, std::string& json) {
    static const Patterns end = {"~</function>"}, start = {"~<parameter="};
    const Match last = match(end, input, false), next = match(start, input, false);
    if (last.verdict == Match::yes) {
      json += has_members_ ? "}" : "{}";
      return Status::closed;
    }
    if (next.verdict != Match::yes)
      return last.verdict == Match::no && next.verdict == Match::no ? Status::malformed : Status::open;
    const std::string_view rest = input.substr(next.size, longest_word + 1);
    const size_t size = rest.find_first_of(">\n\xff");
    if (size == nowhere) return rest.size() > longest_word ? Status::malformed : Status::open;
    if (rest[size] != '>') return Status::malformed;
    const std::string_view key = rest.substr(0, size);
    json += (std::exchange(has_members_, true) ? ", " : "{") + json_string(key) + ": ";
    const auto known = tool_.types.named.find(key);
    types_ = known != tool_.types.named.end() ? known->second : tool_.types.others;
    input.remove_prefix(next.size + size + 1);
    place_ = Place::after_key;
    return std::nullopt;
  }

  // A string is passed on at once, unless the schema allows another type too.
  void add_to_value(std::string_view text, std::string& json) {
    if (types_ == json_type::string) {
      json += json_escaped(text);
    } else {
      (is_passed_on_ ? json : held_) += text;
    }
  }

  std::string held_value() const {
    if (is_passed_on_) return {};
    const std::string_view text = json_word(trimmed(held_));
    try {
      const Types type = type_of(jinja::parse_json(text));
      if ((types_ & json_type::string) == 0 || (type & types_ & ~json_type::string) != 0)
        return std::string(text);
    } catch (const Error&) {
      return json_string(held_);
    }
    return json_string(held_);
  }

  const Tool& tool_;
  Place place_ = Place::between;
  Types types_ = 0;
  JsonArguments nested_;
  std::string held_;
  bool has_members_ = false, is_passed_on_ = false;
};

}  // namespace

std::unique_ptr<ArgumentReader> argument_reader(const CallFormat& format, const Tool& tool) {
  if (format.syntax == Syntax::xml) return std::make_unique<XmlArguments>(tool);
  if (format.syntax == Syntax::gemma) return std::make_unique<GemmaArguments>(format.quote);
  return std::make_unique<JsonArguments>();
}

}  // namespace wootz::language
