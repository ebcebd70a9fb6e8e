// `wootz generate`, `chat`, `tokenize` and `perplexity`.

#include <unistd.h>

#include <cmath>
#include <iostream>
#include <sstream>

#include "api/open/language_model.hpp"
#include "base/failure.hpp"
#include "language/engine/generator.hpp"
#include "language/engine/notices.hpp"
#include "language/engine/perplexity.hpp"
#include "language/engine/prompt_file.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/progress_line.hpp"

namespace wootz::cli {
namespace {

using language::Generation;
using language::Generator;
using language::make_message;
using language::Messages;
using language::Tokenizer;

std::string checked(const std::string& argument, std::string_view name) {
  language::require_utf8(argument, name);
  return argument;
}

std::string given_text(const Arguments& arguments) {
  if (arguments.prompt) return checked(*arguments.prompt, "the text of -p");
  if (!arguments.text_file && isatty(STDIN_FILENO) != 0)
    throw UsageError("give the text with -p, in a file with -f, or on standard input");
  return language::read_prompt_file(arguments.text_file.value_or("-"));
}

// Editors and `echo` end a file with a newline that its author did not mean as part of the prompt.
std::string given_prompt(const Arguments& arguments) {
  std::string text = given_text(arguments);
  if (!arguments.prompt && text.ends_with('\n')) text.pop_back();
  return text;
}

GenerateOptions chat_options(const Arguments& arguments) {
  GenerateOptions options = arguments.generating;
  if (arguments.tools_file) options.chat.tools = language::read_prompt_file(*arguments.tools_file);
  if (arguments.template_file)
    options.chat.chat_template = language::read_prompt_file(*arguments.template_file);
  return options;
}

Messages given_messages(const Arguments& arguments) {
  Messages messages;
  if (arguments.messages_file)
    messages = language::parse_messages(language::read_prompt_file(*arguments.messages_file));
  if (arguments.system)
    messages.insert(messages.begin(),
                    make_message("system", checked(*arguments.system, "the text of --system")));
  if (arguments.prompt || arguments.text_file || (arguments.print_prompt && !arguments.messages_file))
    messages.push_back(make_message("user", given_prompt(arguments)));
  return messages;
}

// A model can be led to write anything, and must not command the terminal.
std::string terminal_safe(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte == 0xc2 && static_cast<uint8_t>(text[i + 1]) < 0xa0) {
      shown += escaped(text.substr(i++, 2));
    } else if (byte < ' ' && byte != '\n' && byte != '\t') {
      shown += escaped(text.substr(i, 1));
    } else {
      shown += text[i];
    }
  }
  return shown;
}

// Prints the text as it comes, and returns it. A cancel only ends it early.
std::string stream(Generation generation) {
  const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  Reply whole;
  const auto print = [&](const Reply& part) {
    std::cout << (to_terminal ? terminal_safe(part.text) : part.text) << std::flush;
    require(std::cout.good(), "cannot write to standard output");
    whole += part;
  };
  try {
    generation.finish(print, Interruption::poll);
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::cancelled) throw;
  }
  std::cout << '\n' << std::flush;
  if (whole.ending == Ending::context_full)
    std::cerr << "wootz: stopped because the context is full; choose a longer one with --context\n";
  return whole.text;
}

void answer_line(Generator& generator, Messages& messages, std::string_view line, size_t number,
                 const GenerateOptions& options) {
  messages.push_back(make_message("user", language::prompt_text(line, "standard input", number)));
  messages.push_back(make_message("assistant", stream(generator.chat(messages, options))));
}

// Ctrl-C ends the reply, and a message that got none is dropped, so neither loses or burdens the
// conversation.
void answer_on_terminal(Generator& generator, Messages& messages, std::string_view line,
                        const GenerateOptions& options) {
  const size_t before = messages.size();
  try {
    const Interruption interruption;
    answer_line(generator, messages, line, 1, options);
    if (!language::text_field(messages.back(), "content").empty()) return;
  } catch (const Error& error) {
    std::cerr << "wootz: error: " << error.what() << '\n';
  }
  messages.resize(before);
}

std::string json_number(double value) { return std::isfinite(value) ? fmt::format("{}", value) : "null"; }

}  // namespace

std::string generate(const Arguments& arguments) {
  const api::ModelFile file = open_language_file(arguments);
  const Tokenizer tokenizer(api::read_metadata(file));
  const std::string prompt = given_prompt(arguments);
  const std::unique_ptr generator = open_generator(file, arguments, tokenizer);
  stream(generator->generate(prompt, arguments.generating));
  return "";
}

std::string chat(const Arguments& arguments) {
  const api::ModelFile file = open_language_file(arguments);
  const Tokenizer tokenizer(api::read_metadata(file));
  const GenerateOptions options = chat_options(arguments);
  // A template that does not parse is found before the wait for the weights.
  static_cast<void>(language::ChatTemplate(tokenizer, options.chat));
  Messages messages = given_messages(arguments);
  if (arguments.print_prompt) {
    const std::string text = language::render_chat(tokenizer, messages, options).text;
    return isatty(STDOUT_FILENO) != 0 ? terminal_safe(text) : text;
  }
  const std::unique_ptr generator = open_generator(file, arguments, tokenizer);
  if (arguments.prompt || arguments.text_file || arguments.messages_file) {
    stream(generator->chat(messages, options));
    return "";
  }

  const bool with_person = isatty(STDIN_FILENO) != 0;
  // Text with the byte-order mark of UTF-16 or UTF-32 can be cut into lines only once it is decoded.
  const bool is_wide = !with_person && (std::cin.peek() == 0 || std::cin.peek() >= 0xfe);
  std::istringstream decoded(
      is_wide ? language::prompt_text(std::string(std::istreambuf_iterator(std::cin), {}), "standard input")
              : "");
  std::istream& lines = is_wide ? decoded : std::cin;
  size_t number = 1;
  for (std::string line; std::cerr << (with_person ? "> " : ""), std::getline(lines, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty()) continue;
    if (with_person) {
      answer_on_terminal(*generator, messages, line, options);
    } else {
      answer_line(*generator, messages, line, number, options);
    }
  }
  return with_person ? "\n" : "";
}

std::string tokenize(const Arguments& arguments) {
  const Tokenizer tokenizer(api::read_metadata(arguments.model));
  std::string text;
  for (const language::Token token :
       tokenizer.encode(given_text(arguments), !arguments.no_special, arguments.generating.parse_special)) {
    text += arguments.json ? fmt::format("{}{}", text.empty() ? "" : ", ", token)
                           : fmt::format("{:<7} '{}'\n", token, escaped(tokenizer.piece(token, true)));
  }
  return arguments.json ? fmt::format("[{}]\n", text) : text;
}

std::string perplexity(const Arguments& arguments) {
  constexpr int64_t usual_chunk = 512;
  const api::ModelFile file = open_language_file(arguments);
  const Tokenizer tokenizer(api::read_metadata(file));
  const std::string text = given_prompt(arguments);
  api::LoadOptions loading = arguments.loading;
  api::CacheOptions& cache = loading.cache;
  if (cache.context == 0) cache.context = usual_chunk;

  const ProgressLine progress;
  language::Engine engine(
      language::make_decoder(open_language_model(file, loading, progress), cache.context));
  progress.note(language::context_notice(tokenizer.metadata(), cache.context));
  progress("scoring");
  const auto [value, error, chunks, tokens] = language::perplexity(
      engine, tokenizer, text, arguments.chunks, [&](const language::Perplexity& so_far, size_t all_chunks) {
        progress(fmt::format("{:.4f} after {} of {} chunks", so_far.value, so_far.chunks, all_chunks));
      });
  if (!arguments.json) {
    return fmt::format("perplexity {:.4f} +/- {:.4f}, over {} tokens in {} chunks of {}\n", value, error,
                       tokens, chunks, cache.context);
  }
  return fmt::format(
      R"({{"perplexity": {}, "standard_error": {}, "tokens": {}, "chunks": {}, "context": {}}})"
      "\n",
      json_number(value), json_number(error), tokens, chunks, cache.context);
}

}  // namespace wootz::cli
