#include "nvrtc/translate.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <vector>

namespace standin {
namespace {

using Text = std::string_view;
constexpr size_t nowhere = Text::npos;

bool in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Blanks comments and the insides of literals, so that searches find only code. Offsets stay as they are.
std::string only_code(std::string text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const auto end_at = [&](char closer, size_t from) {
      while (from < text.size() && text[from] != closer) from += text[from] == '\\' ? 2 : 1;
      return std::min(from, text.size());
    };
    const auto blank = [&](size_t from, size_t to) { text.replace(from, to - from, to - from, ' '); };
    if (text.compare(at, 2, "//") == 0) {
      blank(at, end_at('\n', at));
    } else if (text.compare(at, 2, "/*") == 0) {
      blank(at, std::min(text.find("*/", at + 2), text.size() - 2) + 2);
    } else if (text[at] == '"' || (text[at] == '\'' && (at == 0 || !in_word(text[at - 1])))) {
      const size_t end = end_at(text[at], at + 1);
      blank(at + 1, end);
      at = end;
    }
  }
  return text;
}

// The offset of the bracket that closes the one at `open`.
size_t closing(Text code, size_t open) {
  if (open >= code.size()) return code.size();
  const char closer = Text(")]}>")[Text("([{<").find(code[open])];
  for (size_t at = open, depth = 0; at < code.size(); ++at) {
    if (code[at] == code[open]) ++depth;
    if (code[at] == closer && --depth == 0) return at;
  }
  return code.size();
}

Text inside(Text code, size_t open) { return code.substr(open + 1, closing(code, open) - open - 1); }

Text word_before(Text code, size_t end) {
  while (end > 0 && !in_word(code[end - 1])) --end;
  size_t start = end;
  while (start > 0 && in_word(code[start - 1])) --start;
  return code.substr(start, end - start);
}

std::string without_brackets(Text code) {
  std::string rest;
  for (size_t at = 0; at < code.size(); ++at) {
    const bool opens = Text("([<").find(code[at]) != nowhere;
    rest += opens ? ' ' : code[at];
    if (opens) at = closing(code, at);
  }
  return rest;
}

std::string refusal(Text reason) { return "static_assert(false, \"" + std::string(reason) + "\");"; }

// A keyword in the source, from which each of the functions below reads on.
struct Found {
  Text source;
  Text code;
  size_t start;
  size_t end;
};

struct Edit {
  size_t start;
  size_t end;
  std::string text;
};

// Follows a kernel's body with its description for the driver.
std::vector<Edit> export_kernel(const Found& found) {
  const Text code = found.code;
  std::string bounds;
  size_t open = code.find('(', found.end);
  if (word_before(code.substr(0, open), std::min(open, code.size())) == "__launch_bounds__") {
    bounds = inside(code, open);
    open = code.find('(', closing(code, open));
  }
  const size_t body = code.find_first_of("{;", closing(code, open));
  if (body == nowhere || code[body] == ';' || closing(code, body) == code.size()) return {};
  // The names of other kernels are mangled, so nothing finds them.
  if (word_before(code, found.start) != "extern") return {};
  const size_t end = closing(code, body) + 1;
  return {{end, end, " STANDIN_EXPORT(" + std::string(word_before(code, open)) + ", " + bounds + ")"}};
}

// `extern __shared__ T name[];` becomes a pointer.
std::vector<Edit> point_at_dynamic_shared(const Found& found, Text declaration) {
  const Text name = word_before(declaration, std::min(declaration.rfind('['), declaration.size()));
  const std::string type(declaration.substr(0, name.data() - declaration.data()));
  return {{found.code.rfind("extern", found.start), found.end + declaration.size(),
           type + "* const " + std::string(name) + " = ::standin::DynamicShared{}"}};
}

// One block runs at a time, so a static variable serves, once the driver is told to fill it with garbage.
std::vector<Edit> declare_shared(const Found& found) {
  const size_t end = found.code.find(';', found.end);
  if (end == nowhere) return {};
  const Text declaration = found.code.substr(found.end, end - found.end);
  const Text before = word_before(found.code, found.start);
  if (before == "extern") return point_at_dynamic_shared(found, declaration);

  const std::string declarators = without_brackets(declaration) + ",";
  if (declarators.find_first_of("={") != nowhere) {
    return {{found.start, end + 1, refusal("a __shared__ variable cannot have an initialiser")}};
  }
  std::string notices;
  for (size_t comma = declarators.find(','); comma != nowhere; comma = declarators.find(',', comma + 1)) {
    const std::string name(word_before(declarators, comma));
    notices += " const ::standin::Shared standin_" + name + "(&" + name + ", sizeof " + name + ");";
  }
  return {{found.start, found.end, before == "static" ? "" : "static"}, {end + 1, end + 1, notices}};
}

// The parts of an asm statement: its joined string literals, and the expressions that %0, %1... stand for.
struct Assembly {
  std::string text;
  std::vector<std::string> operands;
};

Assembly parse_assembly(const Found& found, size_t open, size_t close) {
  Assembly assembly;
  bool in_text = true;
  for (size_t at = open + 1; at < close; ++at) {
    if (found.code[at] == ':') {
      in_text = false;
    } else if (found.code[at] == '"' && in_text) {
      const size_t end = std::min(found.code.find('"', at + 1), close);
      assembly.text += found.source.substr(at + 1, end - at - 1);
      at = end;
    } else if (found.code[at] == '(') {
      assembly.operands.emplace_back(inside(found.code, at));
      at = closing(found.code, at);
    }
  }
  for (size_t at = 0; (at = assembly.text.find('\\')) != nowhere;) assembly.text.replace(at, 2, " ");
  return assembly;
}

// `cvt.f32.f16 %0, %1;` becomes `::standin::ptx::cvt_f32_f16(wide, bits);`.
std::string call_instruction(const Assembly& assembly) {
  const std::string& text = assembly.text;
  if (std::ranges::count(text, ';') != 1)
    return refusal("inline PTX must be one instruction and a semicolon");
  const size_t start = text.find_first_not_of(' ');
  const size_t end = text.find_first_of(" ;", start);
  std::string name = text.substr(start, end - start);
  std::ranges::replace_if(name, [](char c) { return !in_word(c); }, '_');

  std::string arguments;
  for (size_t at = end; (at = text.find_first_not_of(" ,;[]{}", at)) != nowhere;) {
    const size_t next = text.find_first_of(" ,;[]{}", at);
    std::string operand = text.substr(at, next - at);
    if (operand[0] == '%') {
      const bool is_number = operand.size() > 1 && operand.find_first_not_of("0123456789", 1) == nowhere;
      const size_t index = is_number ? std::stoul(operand.substr(1)) : nowhere;
      if (index >= assembly.operands.size()) return refusal("inline PTX has no operand " + operand);
      operand = assembly.operands[index];
    }
    arguments += (arguments.empty() ? "(" : ", (") + operand + ")";
    at = next;
  }
  return "::standin::ptx::" + name + "(" + arguments + ");";
}

std::vector<Edit> replace_assembly(const Found& found) {
  const size_t open = found.code.find('(', found.end);
  const size_t close = closing(found.code, open);
  const size_t end = found.code.find(';', close);
  if (end == nowhere) return {};
  return {{found.start, end + 1, call_instruction(parse_assembly(found, open, close))}};
}

std::vector<Edit> edits_for(Text word, const Found& found) {
  if (word == "__global__") return export_kernel(found);
  if (word == "__shared__") return declare_shared(found);
  if (word == "asm" || word == "__asm__") return replace_assembly(found);
  return {};
}

}  // namespace

std::string translate(const std::string& cuda) {
  const std::string code = only_code(cuda);
  std::vector<Edit> edits;
  for (size_t start = 0, end = 0; start < code.size(); start = end + 1) {
    for (end = start; in_word(code[end]);) ++end;
    for (Edit& edit : edits_for(Text(code).substr(start, end - start), {cuda, code, start, end})) {
      edits.push_back(std::move(edit));
    }
  }
  std::ranges::sort(edits, {}, [](const Edit& edit) { return std::pair(edit.start, edit.end); });

  std::string result;
  size_t copied = 0;
  for (Edit& edit : edits) {
    if (edit.start < copied) continue;
    std::ranges::replace(edit.text, '\n', ' ');
    result += cuda.substr(copied, edit.start - copied) + edit.text;
    result.append(std::ranges::count(Text(cuda).substr(edit.start, edit.end - edit.start), '\n'), '\n');
    copied = edit.end;
  }
  return result + cuda.substr(copied);
}

}  // namespace standin
