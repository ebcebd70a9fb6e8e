// `wootz generate`, `chat`, `tokenize` and `perplexity`.

#include <unistd.h>

#include <cmath>
#include <iostream>
#include <sstream>

#include "api/language_model.hpp"
#include "base/failure.hpp"
#include "cli/arguments.hpp"
#include "cli/interruption.hpp"
#include "cli/progress_line.hpp"
#include "generation/generator.hpp"
#include "generation/notices.hpp"
#include "generation/perplexity.hpp"
#include "generation/prompt_file.hpp"
#include "generation/sampling_defaults.hpp"

namespace wootz::cli {
namespace {

using generation::Generation;
using generation::Generator;
using generation::Tokenizer;

const std::string& checked(const std::string& argument, std::string_view name) {
  generation::require_utf8(argument, name);
  return argument;
}

std::string given_text(const Arguments& arguments) {
  if (arguments.prompt) return checked(*arguments.prompt, "the text of -p");
  if (!arguments.text_file && isatty(STDIN_FILENO) != 0)
    throw UsageError("give the text with -p, in a file with -f, or on standard input");
  return generation::read_prompt_file(arguments.text_file.value_or("-"));
}

// Editors and `echo` end a file with a newline that its author did not mean as part of the prompt.
std::string given_prompt(const Arguments& arguments) {
  std::string text = given_text(arguments);
  if (!arguments.prompt && text.ends_with('\n')) text.pop_back();
  return text;
}

generation::Decoder open_decoder(const Arguments& arguments, const gguf::Metadata& metadata,
                                 const api::CacheOptions& cache, const ProgressLine& progress) {
  generation::Decoder decoder(open_language_model(arguments, cache, progress), cache.context);
  progress.note(generation::context_notice(metadata, cache.context));
  return decoder;
}

// A tokenizer or chat template that is not supported is found before the wait for the weights.
Generator open_generator(const Arguments& arguments, const gguf::Metadata& metadata, bool for_chat) {
  const Tokenizer tokenizer(metadata);
  if (for_chat) static_cast<void>(generation::ChatFormat(metadata, tokenizer));
  const ProgressLine progress;
  progress.note(generation::SamplingDefaults(metadata).notice());
  return Generator(open_decoder(arguments, metadata, cache_options(arguments), progress), tokenizer);
}

// A model can be led to write anything, and must not command the terminal.
std::string harmless(std::string_view text) {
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
  std::string whole;
  try {
    generation.finish([&](const std::string& text) {
      std::cout << (to_terminal ? harmless(text) : text) << std::flush;
      require(std::cout.good(), "cannot write to standard output");
      whole += text;
    });
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::cancelled) throw;
  }
  std::cout << '\n' << std::flush;
  if (generation.ending() == Ending::context_full)
    std::cerr << "wootz: stopped because the context is full; choose a longer one with --context\n";
  return whole;
}

void answer_line(Generator& generator, std::vector<Message>& messages, std::string_view line, size_t number,
                 const GenerateOptions& options) {
  messages.push_back({"user", generation::prompt_text(line, "standard input", number)});
  messages.push_back({"assistant", stream(generator.chat(messages, options))});
}

// Ctrl-C ends the reply, and a message that got none is dropped, so neither loses or burdens the
// conversation.
void answer_person(Generator& generator, std::vector<Message>& messages, std::string_view line,
                   const GenerateOptions& options) {
  const size_t before = messages.size();
  try {
    const Interruption interruption(generator.decoder());
    answer_line(generator, messages, line, 1, options);
    if (!messages.back().content.empty()) return;
  } catch (const Error& error) {
    std::cerr << "wootz: error: " << error.what() << '\n';
  }
  messages.resize(before);
}

std::string json_number(double value) { return std::isfinite(value) ? fmt::format("{}", value) : "null"; }

}  // namespace

std::string generate(const Arguments& arguments) {
  const gguf::Metadata metadata = api::read_metadata(arguments.model);
  const std::string prompt = given_prompt(arguments);
  Generator generator = open_generator(arguments, metadata, false);
  stream(generator.generate(prompt, arguments.generating));
  return "";
}

std::string chat(const Arguments& arguments) {
  const gguf::Metadata metadata = api::read_metadata(arguments.model);
  std::vector<Message> messages;
  if (arguments.system) messages.push_back({"system", checked(*arguments.system, "the text of --system")});
  const bool is_one_turn = arguments.prompt || arguments.text_file;
  if (is_one_turn) messages.push_back({"user", given_prompt(arguments)});
  Generator generator = open_generator(arguments, metadata, true);
  if (is_one_turn) {
    stream(generator.chat(messages, arguments.generating));
    return "";
  }

  const bool with_person = isatty(STDIN_FILENO) != 0;
  // Text with the byte-order mark of UTF-16 or UTF-32 can be cut into lines only once it is decoded.
  const bool is_wide = !with_person && (std::cin.peek() == 0 || std::cin.peek() >= 0xfe);
  std::istringstream decoded(
      is_wide ? generation::prompt_text(std::string(std::istreambuf_iterator(std::cin), {}), "standard input")
              : "");
  std::istream& lines = is_wide ? decoded : std::cin;
  size_t number = 1;
  for (std::string line; std::cerr << (with_person ? "> " : ""), std::getline(lines, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty()) continue;
    if (with_person) {
      answer_person(generator, messages, line, arguments.generating);
    } else {
      answer_line(generator, messages, line, number, arguments.generating);
    }
  }
  return with_person ? "\n" : "";
}

std::string tokenize(const Arguments& arguments) {
  const Tokenizer tokenizer(api::read_metadata(arguments.model));
  std::string text;
  for (const generation::Token token :
       tokenizer.encode(given_text(arguments), !arguments.no_special, arguments.generating.parse_special)) {
    text += arguments.json ? fmt::format("{}{}", text.empty() ? "" : ", ", token)
                           : fmt::format("{:<7} '{}'\n", token, escaped(tokenizer.piece(token, true)));
  }
  return arguments.json ? fmt::format("[{}]\n", text) : text;
}

std::string perplexity(const Arguments& arguments) {
  constexpr int64_t usual_chunk = 512;
  const gguf::Metadata metadata = api::read_metadata(arguments.model);
  const Tokenizer tokenizer(metadata);
  const std::string text = given_prompt(arguments);
  api::CacheOptions cache = cache_options(arguments);
  if (cache.context == 0) cache.context = usual_chunk;

  const ProgressLine progress;
  generation::Decoder decoder = open_decoder(arguments, metadata, cache, progress);
  progress("scoring");
  const auto [value, error, chunks, tokens] = generation::perplexity(
      decoder, tokenizer, text, arguments.chunks,
      [&](const generation::Perplexity& so_far, size_t all_chunks) {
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
