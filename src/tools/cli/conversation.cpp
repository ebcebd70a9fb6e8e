#include "tools/cli/conversation.hpp"

#include <unistd.h>

#include <iostream>
#include <sstream>

#include "base/error.hpp"
#include "base/split.hpp"
#include "language/chat/reply_message.hpp"
#include "language/engine/prompt_file.hpp"
#include "language/tokenizer/unicode.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/line_editor.hpp"
#include "tools/cli/reply_output.hpp"

namespace wootz::cli {
namespace {

// A line is the user's message, or else the result of the first tool call that has none yet.
struct Conversation {
  std::string prompt() const { return calls.empty() ? "> " : escaped(calls.front().name) + "> "; }

  void add(const std::string& line) {
    jinja::Dict message = language::make_message(calls.empty() ? "user" : "tool", line).dict();
    if (!calls.empty()) {
      message.set("tool_call_id", jinja::untrusted(calls.front().id));
      message.set("name", jinja::untrusted(calls.front().name));
      calls.erase(calls.begin());
    }
    messages.emplace_back(std::move(message));
  }

  void add(Reply reply) {
    // A call that was cut off cannot be answered, and a template could not read its arguments.
    if (reply.ending != Ending::tool_calls) reply.tool_calls.clear();
    messages.push_back(language::make_message(reply));
    calls = std::move(reply.tool_calls);
  }

  language::Messages messages;
  std::vector<ToolCall> calls = {};
};

using Answer = std::function<Reply(const language::Messages&)>;

std::optional<std::string> next_line(std::istream& lines, size_t number) {
  std::string line;
  if (!std::getline(lines, line)) return std::nullopt;
  if (line.ends_with('\r')) line.pop_back();
  return language::prompt_text(line, "standard input", number);
}

void answer_file(Conversation conversation, const Answer& answer) {
  // Text with the byte-order mark of UTF-16 or UTF-32 can be cut into lines only once it is decoded.
  const bool is_wide = std::cin.peek() == 0 || std::cin.peek() >= 0xfe;
  std::istringstream decoded(
      is_wide ? language::prompt_text(std::string(std::istreambuf_iterator(std::cin), {}), "standard input")
              : "");
  size_t lines_read = 0;
  while (const auto text = next_line(is_wide ? decoded : std::cin, lines_read + 1)) {
    // It is several lines if they end in a lone CR.
    for (const std::string_view line : split(*text, '\n')) {
      ++lines_read;
      if (language::trimmed(line).empty()) continue;
      conversation.add(std::string(line));
      if (conversation.calls.empty()) conversation.add(answer(conversation.messages));
    }
  }
}

// Ctrl-C ends a reply, and a line that got none is dropped, so neither it nor an error loses or burdens the
// conversation.
void answer_person(Conversation conversation, const Answer& answer, const Arguments& arguments) {
  std::optional<LineEditor> editor;
  if (LineEditor::is_possible()) editor.emplace(arguments.history_file);
  while (true) {
    try {
      if (!editor) std::cerr << conversation.prompt();
      const auto line = editor ? editor->read(conversation.prompt()) : next_line(std::cin, 1);
      if (!line) break;
      if (line->empty()) continue;
      Conversation longer = conversation;
      longer.add(*line);
      if (longer.calls.empty()) {
        const Interruption interruption;
        const Reply reply = answer(longer.messages);
        if (reply.text.empty() && reply.ending != Ending::tool_calls) continue;
        longer.add(reply);
      }
      conversation = std::move(longer);
    } catch (const Error& error) {
      std::cerr << "wootz: error: " << error.what() << '\n';
    }
  }
  std::cout << '\n';
}

}  // namespace

void converse(language::Generator& generator, language::Messages messages, const GenerateOptions& options,
              const Arguments& arguments) {
  const Answer answer = [&](const language::Messages& so_far) {
    return print_replies(generator.chat(so_far, options), arguments);
  };
  if (isatty(STDIN_FILENO) != 0) {
    answer_person({std::move(messages)}, answer, arguments);
  } else {
    answer_file({std::move(messages)}, answer);
  }
}

}  // namespace wootz::cli
