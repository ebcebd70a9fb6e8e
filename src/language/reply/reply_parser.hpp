#pragma once

#include "language/reply/arguments.hpp"
#include "language/tokenizer/text_stream.hpp"

namespace wootz::language {

// Sorts a reply into text, reasoning and calls as it comes. How it is cut into pieces changes nothing.
class ReplyParser {
 public:
  // Where a thought or a call has just begun, with what has come since.
  struct Opening {
    bool is_call;
    std::string since;
  };

  ReplyParser(Tokenizer tokenizer, std::shared_ptr<const ReplyLayout> layout, std::vector<std::string> stops);

  // Takes valid UTF-8, or one of the layout's markers as spell_special gives it.
  std::optional<Opening> push(std::string_view piece, Reply& part);
  void finish(Reply& part);

  bool is_in_thought() const { return state_ == State::thought; }
  bool has_whole_call() const { return has_whole_call_; }
  bool stopped() const { return stops_.stopped(); }

 private:
  enum class State : uint8_t { between, thought, text, head, arguments, tail };
  // In this order they are tried between two parts of a reply.
  enum class Mark : uint8_t { markup, close, separator, thought, text, call };

  void read(Reply& part, bool is_all);
  // Each takes what it can of the input, and is false if it must wait for more.
  bool read_between();
  bool read_thought();
  bool read_text();
  bool read_head();
  bool read_arguments();
  bool read_tail();

  bool expects(Mark mark) const;
  void open_call(std::string_view marker);
  std::string_view take(size_t size);
  std::string shown(std::string_view text, bool with_markers = false) const;
  void add_text(std::string_view text);
  // What belongs to the thought's markers is text only where the thought is.
  void add_markup(std::string_view markup);

  Tokenizer tokenizer_;
  std::shared_ptr<const ReplyLayout> layout_;
  std::map<Mark, Patterns> marks_;
  Patterns thought_ends_, text_ends_, heads_;
  StopStrings stops_;

  State state_ = State::between;
  std::string held_;
  std::string opener_;  // Of a call whose name has not come. It is text if the name never does.
  bool may_think_ = false, has_text_ = false, has_thought_ = false, has_whole_call_ = false;
  bool skips_space_ = false;  // At the start of the text, after a thought or a call.
  bool follows_call_ = false;
  std::vector<std::string> ids_;
  std::unique_ptr<ArgumentReader> reader_;
  std::string arguments_;

  // Only within read().
  std::string_view input_;
  bool is_all_ = false;
  Reply* part_ = nullptr;
  std::optional<Opening> opening_;
};

}  // namespace wootz::language
