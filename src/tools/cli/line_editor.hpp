#pragma once

#include <memory>
#include <optional>
#include <string>

struct editline;
struct history;

namespace wootz::cli {

// Reads what a person types on standard input, with libedit's keys and history. It draws on stderr. What is
// pasted stays in one message, whatever line breaks it has.
class LineEditor {
 public:
  // Whether standard input and stderr are a terminal that can redraw a line.
  static bool is_possible();

  // Without a file, the history ends with the process. Throws Error if the file is anything but a history.
  explicit LineEditor(std::optional<std::string> history_file);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // Empty after Ctrl-D. Ctrl-C drops what has been typed, or raises SIGINT if nothing has. Throws Error for a
  // line that is not UTF-8, after which another can be read.
  std::optional<std::string> read(std::string prompt);

 private:
  static LineEditor& of(editline* editor);
  int read_key(wchar_t& key);
  bool read_character(wchar_t& character);
  void paste();
  void suspend();
  void load_history();
  void remember(const std::string& line);

  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
  std::optional<std::string> history_file_;
  std::string prompt_;
  std::optional<char> unread_byte_;
  // Of the line that is being read.
  bool is_interrupted_ = false;
  bool has_invalid_bytes_ = false;
};

}  // namespace wootz::cli
