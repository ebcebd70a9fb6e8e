// `wootz embed` and `rerank`.

#include <fmt/ranges.h>
#include <unistd.h>

#include "base/split.hpp"
#include "formats/npy/npy.hpp"
#include "language/engine/prompt_file.hpp"
#include "language/tokenizer/unicode.hpp"
#include "tools/cli/arguments.hpp"

namespace wootz::cli {
namespace {

std::vector<std::string> given_texts(const Arguments& arguments) {
  if (!arguments.output.empty()) {
    refuse_to_overwrite(arguments.model, arguments.output);
    if (arguments.text_file) refuse_to_overwrite(*arguments.text_file, arguments.output);
  }
  for (const std::string& text : arguments.texts) language::require_utf8(text, "the text of -p");
  if (!arguments.texts.empty()) return arguments.texts;
  if (!arguments.text_file && isatty(STDIN_FILENO) != 0)
    throw UsageError("give each text with -p, or a text to a line in a file with -f or on standard input");
  const std::string file = language::read_prompt_file(arguments.text_file.value_or("-"));
  std::vector<std::string_view> lines = split(file, '\n');
  const auto is_blank = [](std::string_view line) { return language::trimmed(line).empty(); };
  while (!lines.empty() && is_blank(lines.back())) lines.pop_back();
  require(!lines.empty(), "there is no text; give one to a line");
  // To skip any other would move every later result to another line.
  const auto blank = std::ranges::find_if(lines, is_blank);
  require(blank == lines.end(), "line {} is empty; each line must be a text", blank - lines.begin() + 1);
  return {lines.begin(), lines.end()};
}

// Saves them, or gives a line of JSON for each.
std::string delivered(const Array& results, const Arguments& arguments) {
  if (!arguments.output.empty()) {
    npy::write_files({results}, {arguments.output});
    return "";
  }
  const std::span<const float> all = results.elements<float>();
  const size_t width = all.size() / results.shape[0];
  std::string text;
  for (size_t start = 0; start < all.size(); start += width) {
    text += results.shape.size() == 1 ? fmt::format("{}\n", all[start])
                                      : fmt::format("[{}]\n", fmt::join(all.subspan(start, width), ", "));
  }
  return text;
}

}  // namespace

std::string embed(const Arguments& arguments) {
  const api::ModelFile file = open_language_file(arguments);
  const std::vector<std::string> lines = given_texts(arguments);
  const std::vector<language::TextOrTokens> texts(lines.begin(), lines.end());
  return delivered(open_embedder(file, arguments)->embed(texts, arguments.embedding), arguments);
}

std::string rerank(const Arguments& arguments) {
  const api::ModelFile file = open_language_file(arguments);
  language::require_utf8(arguments.query, "the text of --query");
  const std::vector<std::string> documents = given_texts(arguments);
  return delivered(open_embedder(file, arguments)->rerank(arguments.query, documents, arguments.embedding),
                   arguments);
}

}  // namespace wootz::cli
