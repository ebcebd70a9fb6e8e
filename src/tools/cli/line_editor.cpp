#include "tools/cli/line_editor.hpp"

#include <histedit.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "tools/cli/progress_line.hpp"

namespace wootz::cli {
namespace {

constexpr int remembered_lines = 1000;
constexpr wchar_t control(char letter) { return letter - '@'; }

// While it is on, the terminal puts marks around what is pasted.
void set_bracketed_paste(bool on) { std::fputs(on ? "\x1b[?2004h" : "\x1b[?2004l", stderr); }
constexpr const char* paste_start = "\x1b[200~";
constexpr std::wstring_view paste_end = L"\x1b[201~";

constexpr std::pair<const char*, const char*> key_bindings[] = {
    {paste_start, "paste"},        {"^I", "ed-insert"},           {"^R", "em-inc-search-prev"},
    {"^W", "ed-delete-prev-word"}, {"\x1b[1;5C", "em-next-word"}, {"\x1b[1;5D", "ed-prev-word"},
    {"\x1b[1~", "ed-move-to-beg"}, {"\x1b[4~", "ed-move-to-end"}, {"\x1b[3~", "ed-delete-next-char"}};

bool is_line_empty(EditLine* editor) { return el_wline(editor)->buffer == el_wline(editor)->lastchar; }

}  // namespace

bool LineEditor::is_possible() {
  return isatty(STDIN_FILENO) != 0 && std::getenv("TERM") != nullptr && can_redraw_stderr();
}

LineEditor::LineEditor(std::optional<std::string> history_file)
    : history_(history_init(), history_end),
      editor_(nullptr, el_end),
      history_file_(std::move(history_file)) {
  // The command's text is UTF-8 in every locale. In "C", libedit would drop all but ASCII.
  require(std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr,
          "line editing needs the locale C.UTF-8; install it, or set TERM=dumb");
  editor_.reset(el_init("wootz", stdin, stderr, stderr));
  if (!history_ || !editor_) throw std::bad_alloc();
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, remembered_lines);
  history(history_.get(), &event, H_SETUNIQUE, 1);
  load_history();

  EditLine* editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, history_.get());
  el_set(editor, EL_PROMPT, +[](EditLine* self) { return of(self).prompt_.data(); });
  el_wset(editor, EL_GETCFN, +[](EditLine* self, wchar_t* key) { return of(self).read_key(*key); });
  el_wset(
      editor, EL_ADDFN, L"paste", L"Insert pasted text", +[](EditLine* self, wint_t) -> unsigned char {
        of(self).paste();
        return CC_REFRESH;
      });
  for (const auto& [keys, action] : key_bindings) el_set(editor, EL_BIND, keys, action, nullptr);
  // Ctrl-C and Ctrl-Z come as keys. libedit's own handlers would pass any signal on to the process group.
  el_set(editor, EL_SETTY, "-d", "-isig", nullptr);
  el_source(editor, nullptr);
}

LineEditor::~LineEditor() = default;

LineEditor& LineEditor::of(editline* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

std::optional<std::string> LineEditor::read(std::string prompt) {
  prompt_ = std::move(prompt);
  is_interrupted_ = has_invalid_bytes_ = false;
  el_resize(editor_.get());
  set_bracketed_paste(true);
  el_set(editor_.get(), EL_PREP_TERM, 1);  // Or it would show the prompt while the terminal still echoes.
  int count = 0;
  const char* typed = el_gets(editor_.get(), &count);
  set_bracketed_paste(false);
  if (is_interrupted_) {
    std::fputs("^C\n", stderr);
    if (is_line_empty(editor_.get())) std::raise(SIGINT);
    return "";
  }
  if (typed == nullptr) return std::nullopt;
  std::string line = typed;
  if (line.ends_with('\n')) line.pop_back();
  require(!has_invalid_bytes_, "that line is not valid UTF-8; set the terminal's encoding to UTF-8");
  if (!line.empty()) remember(line);
  return line;
}

// As libedit wants: 1 for a key, and 0 to end the line without a result.
int LineEditor::read_key(wchar_t& key) {
  while (!is_interrupted_ && read_character(key)) {
    // A Ctrl-D that was typed during a reply has become a NUL.
    if (key == 0 && is_line_empty(editor_.get())) return 0;
    if (key == control('C')) {
      is_interrupted_ = true;
    } else if (key == control('Z')) {
      suspend();
    } else {
      return 1;
    }
  }
  return 0;
}

bool LineEditor::read_character(wchar_t& character) {
  std::mbstate_t state = {};
  for (bool is_first = true;; is_first = false) {
    char byte = unread_byte_.value_or(0);
    if (!std::exchange(unread_byte_, {}) && TEMP_FAILURE_RETRY(::read(STDIN_FILENO, &byte, 1)) != 1)
      return false;
    const auto length = static_cast<ptrdiff_t>(std::mbrtowc(&character, &byte, 1, &state));
    if (length >= 0) return true;
    if (length == -2) continue;  // The character has more bytes.
    if (!is_first) unread_byte_ = byte;
    has_invalid_bytes_ = true;
    character = L'\ufffd';
    return true;
  }
}

void LineEditor::paste() {
  std::wstring text;
  for (wchar_t character = 0; !text.ends_with(paste_end) && read_character(character);) {
    if (character != 0) text += character == '\r' ? L'\n' : character;
  }
  if (text.ends_with(paste_end)) text.resize(text.size() - paste_end.size());
  el_winsertstr(editor_.get(), text.c_str());
}

void LineEditor::suspend() {
  set_bracketed_paste(false);
  el_set(editor_.get(), EL_PREP_TERM, 0);
  kill(0, SIGTSTP);  // The whole job, as the terminal would.
  el_set(editor_.get(), EL_PREP_TERM, 1);
  set_bracketed_paste(true);
  el_set(editor_.get(), EL_REFRESH);
}

void LineEditor::load_history() {
  std::error_code unreadable;
  if (!history_file_ || !std::filesystem::exists(*history_file_, unreadable)) return;
  require(std::filesystem::is_regular_file(*history_file_, unreadable),
          "'{}' is not a file, so it cannot hold a history", escaped(*history_file_));
  if (std::filesystem::is_empty(*history_file_, unreadable)) return;
  HistEvent event;
  history(history_.get(), &event, H_CLEAR);
  require(history(history_.get(), &event, H_LOAD, history_file_->c_str()) >= 0,
          "cannot read a history from '{}'; name a new file", escaped(*history_file_));
}

// The file is read again first, since another chat may have added to it. A failure must not cost the message.
void LineEditor::remember(const std::string& line) {
  HistEvent event;
  try {
    load_history();
    history(history_.get(), &event, H_ENTER, line.c_str());
    if (history_file_ && history(history_.get(), &event, H_SAVE, history_file_->c_str()) < 0)
      fail("cannot write the history to '{}': {}", escaped(*history_file_), std::strerror(errno));
  } catch (const Error& error) {
    ProgressLine().note(error.what());
    history_file_.reset();
  }
}

}  // namespace wootz::cli
