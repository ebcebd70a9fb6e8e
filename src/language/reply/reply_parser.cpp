#include "language/reply/reply_parser.hpp"

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "language/chat/jinja/json.hpp"

namespace wootz::language {
namespace {

// Mistral's templates take nothing else, and the others take anything.
std::string random_call_id() {
  constexpr std::string_view digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::random_device device;
  std::string id;
  for (uint64_t bits = uint64_t{device()} << 32 | device(); id.size() < 9; bits /= digits.size())
    id += digits[bits % digits.size()];
  return id;
}

// The white space before a marker belongs to it.
Patterns after_space(const Patterns& patterns) {
  Patterns spaced;
  for (const std::string& pattern : patterns)
    if (!pattern.empty())
      spaced.push_back('~' + pattern.substr(pattern[0] == '~' || pattern[0] == ' ' ? 1 : 0));
  return spaced;
}

bool is_json(std::string_view text) {
  try {
    jinja::parse_json(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ReplyParser::ReplyParser(Tokenizer tokenizer, std::shared_ptr<const ReplyLayout> layout,
                         std::vector<std::string> stops)
    : tokenizer_(std::move(tokenizer)), layout_(std::move(layout)), stops_(std::move(stops)) {
  using Start = ReplyLayout::Start;
  const Start start = layout_->start;
  // A grammar lets a call begin at once, even where the prompt has begun the text.
  const bool is_free = !layout_->has_form && layout_->choice != ToolChoice::required;
  state_ = start == Start::thought           ? State::thought
           : start == Start::text && is_free ? State::text
                                             : State::between;
  may_think_ = start == Start::reply;
  has_thought_ = layout_->continues_thought;
  if (const std::optional<ThoughtFormat>& thought = layout_->thought) {
    marks_[Mark::thought] = after_space({thought->open});
    marks_[Mark::text] = joined(thought->text_open, thought->aside_open);
    thought_ends_ =
        after_space({thought->close + (layout_->has_raw_form ? thought->gap : ""), thought->close});
    if (!thought->next_message.empty()) {
      marks_[Mark::markup] = {thought->next_message};
      text_ends_ = {thought->close};
    }
  }
  if (const std::optional<CallFormat>& calls = layout_->calls; calls && layout_->choice != ToolChoice::none) {
    marks_[Mark::call] = after_space(calls->open);
    marks_[Mark::close] = after_space({calls->close});
    marks_[Mark::separator] = after_space({calls->separator});
    if (text_ends_.empty() && !layout_->has_form) text_ends_ = marks_[Mark::call];
    for (const std::string& before : calls->before_name)
      for (const std::string& after : calls->after_name)
        heads_.push_back(fmt::format("{}@{}", before, after));
  }
}

std::optional<ReplyParser::Opening> ReplyParser::push(std::string_view piece, Reply& part) {
  held_ += piece;
  read(part, false);
  return std::exchange(opening_, {});
}

void ReplyParser::finish(Reply& part) {
  read(part, true);
  part.text += stops_.finish();
}

void ReplyParser::read(Reply& part, bool is_all) {
  input_ = held_;
  is_all_ = is_all;
  part_ = &part;
  for (bool goes_on = true; goes_on && !stopped();) {
    switch (state_) {
      case State::between: goes_on = read_between(); break;
      case State::thought: goes_on = read_thought(); break;
      case State::text: goes_on = read_text(); break;
      case State::head: goes_on = read_head(); break;
      case State::arguments: goes_on = read_arguments(); break;
      case State::tail: goes_on = read_tail(); break;
    }
  }
  held_.erase(0, held_.size() - input_.size());
}

std::string_view ReplyParser::take(size_t size) {
  const std::string_view taken = input_.substr(0, size);
  input_.remove_prefix(taken.size());
  return taken;
}

std::string ReplyParser::shown(std::string_view text, bool with_markers) const {
  std::string result;
  for (size_t at = 0; (at = text.find(special_begin)) != std::string_view::npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at);
    result += tokenizer_.piece(take_special(text), with_markers);
  }
  return result.append(text);
}

void ReplyParser::add_text(std::string_view text) {
  if (skips_space_ && !has_text_)
    text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  has_text_ |= !text.empty();
  part_->text += stops_.push(text);
}

void ReplyParser::add_markup(std::string_view markup) {
  if (!layout_->separates_reasoning) part_->text += stops_.push(shown(markup));
}

bool ReplyParser::expects(Mark mark) const {
  const bool allows_call = layout_->allows_parallel_calls || ids_.empty();
  switch (mark) {
    case Mark::markup:
    case Mark::text: return true;
    case Mark::close: return follows_call_;
    case Mark::separator: return follows_call_ && allows_call;
    case Mark::thought: return may_think_;
    case Mark::call: return allows_call;
  }
  unreachable();
}

void ReplyParser::open_call(std::string_view marker) {
  opener_ = marker;
  state_ = State::head;
}

bool ReplyParser::read_between() {
  if (input_.empty()) return false;
  for (const auto& [mark, patterns] : marks_) {
    const Match found = expects(mark) ? match(patterns, input_, is_all_) : Match();
    if (found.verdict == Match::undecided) return false;
    if (found.verdict == Match::no) continue;
    const std::string_view marker = take(found.size);
    follows_call_ = false;
    if (mark == Mark::separator || mark == Mark::call) {
      open_call(marker);
    } else if (mark != Mark::close) {
      add_markup(marker);
    }
    if (mark == Mark::thought || mark == Mark::call) opening_ = {mark == Mark::call, std::string(input_)};
    if (mark == Mark::markup) may_think_ = true;
    if (mark == Mark::thought || mark == Mark::text) {
      state_ = mark == Mark::thought ? State::thought : State::text;
      skips_space_ = false;
    }
    return true;
  }
  if (!ids_.empty() && input_.find_first_not_of(white_space) == std::string_view::npos) {
    if (is_all_) take(input_.size());
    return false;
  }
  const bool may_be_call =
      !heads_.empty() && layout_->calls && layout_->calls->may_start_unmarked && ids_.empty();
  opener_.clear();
  state_ = may_be_call ? State::head : State::text;
  return true;
}

bool ReplyParser::read_thought() {
  const auto [at, end] = search(thought_ends_, input_, is_all_);
  if (layout_->separates_reasoning) {
    const std::string text = shown(take(at));
    const size_t start = has_thought_ ? 0 : std::min(text.find_first_not_of(white_space), text.size());
    has_thought_ |= start < text.size();
    part_->reasoning.append(text, start);
  } else {
    add_markup(take(at));
  }
  if (end.verdict != Match::yes) return false;
  add_markup(take(end.size));
  state_ = State::between;
  may_think_ = false;
  skips_space_ = layout_->separates_reasoning && !layout_->has_raw_form;
  return true;
}

bool ReplyParser::read_text() {
  const bool ends_with_call = !marks_.contains(Mark::markup);
  const auto [at, end] = ends_with_call && !expects(Mark::call) ? std::pair(input_.size(), Match())
                                                                : search(text_ends_, input_, is_all_);
  add_text(shown(take(at)));
  if (end.verdict != Match::yes) return false;
  if (ends_with_call) {
    open_call(take(end.size));
    opening_ = {true, std::string(input_)};
  } else {
    add_markup(take(end.size));
    state_ = State::between;
  }
  return true;
}

bool ReplyParser::read_head() {
  const Match head = match(heads_, input_, is_all_);
  if (head.verdict == Match::undecided) return false;
  const auto tool = layout_->tools.find(head.name);
  if (head.verdict == Match::no || tool == layout_->tools.end() || !layout_->calls) {
    add_text(shown(std::exchange(opener_, {}), true));
    state_ = State::text;
    return true;
  }
  take(head.size);
  // Until here, a call without a marker could have been text, with more white space than a grammar takes.
  if (opener_.empty()) {
    std::string plain_head = layout_->calls->before_name[0] + tool->first + layout_->calls->after_name[0];
    std::erase(plain_head, '~');
    opening_ = {true, plain_head.append(input_)};
  }
  std::string id = random_call_id();
  while (std::ranges::count(ids_, id) > 0) id = random_call_id();
  part_->tool_calls.push_back({std::ssize(ids_), id, tool->first});
  ids_.push_back(std::move(id));
  reader_ = argument_reader(*layout_->calls, tool->second);
  arguments_.clear();
  state_ = State::arguments;
  may_think_ = false;
  skips_space_ = true;
  return true;
}

bool ReplyParser::read_arguments() {
  using Status = ArgumentReader::Status;
  std::string json;
  const Status status = reader_->read(input_, json);
  const bool breaks_off = status == Status::malformed || (status == Status::open && is_all_);
  if (breaks_off) reader_->flush(json);
  if (!json.empty()) {
    std::vector<ToolCall>& calls = part_->tool_calls;
    if (const int64_t index = std::ssize(ids_) - 1; calls.empty() || calls.back().index != index)
      calls.push_back({index});
    calls.back().arguments += json;
    arguments_ += json;
  }
  if (status == Status::open && !breaks_off) return false;
  has_whole_call_ |= !breaks_off && is_json(arguments_);
  state_ = breaks_off ? State::text : State::tail;
  return true;
}

bool ReplyParser::read_tail() {
  const Match tail = layout_->calls ? match(layout_->calls->tail, input_, is_all_) : Match();
  if (tail.verdict == Match::undecided) return false;
  take(tail.size);
  state_ = State::between;
  follows_call_ = true;
  return true;
}

}  // namespace wootz::language
