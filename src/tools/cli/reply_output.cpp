#include "tools/cli/reply_output.hpp"

#include <unistd.h>

#include <iostream>

#include "base/failure.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/reply_message.hpp"
#include "language/tokenizer/unicode.hpp"
#include "tools/cli/interruption.hpp"

namespace wootz::cli {
namespace {

using jinja::Value;

jinja::Dict dict_of(std::initializer_list<std::pair<std::string_view, Value>> entries) {
  jinja::Dict dict;
  for (const auto& [key, value] : entries) dict.set(key, value);
  return dict;
}

jinja::Dict describe_token(const TokenLogprob& token) {
  constexpr float as_openai_has_no_chance = -9999;  // JSON has no infinity.
  return dict_of({{"token", Value::integer(token.token)},
                  {"text", jinja::untrusted(language::valid_utf8(token.bytes))},
                  {"logprob", Value::floating(std::max(token.logprob, as_openai_has_no_chance))}});
}

std::string json_line(const Reply& reply) {
  const Usage& usage = reply.usage;
  jinja::Dict line =
      dict_of({{"choice", Value::integer(reply.choice)},
               {"message", language::make_message(reply)},
               {"finish_reason", jinja::untrusted(finish_reason(reply.ending.value_or(Ending::cancelled)))},
               {"usage", dict_of({{"prompt_tokens", Value::integer(usage.prompt_tokens)},
                                  {"cached_tokens", Value::integer(usage.cached_tokens)},
                                  {"completion_tokens", Value::integer(usage.completion_tokens)},
                                  {"reasoning_tokens", Value::integer(usage.reasoning_tokens)},
                                  {"first_token_seconds", Value::floating(usage.first_token_seconds)},
                                  {"completion_seconds", Value::floating(usage.completion_seconds)}})}});
  jinja::List tokens;
  for (const auto& [chosen, top] : reply.logprobs) {
    jinja::List likeliest;
    for (const TokenLogprob& token : top) likeliest.push_back(describe_token(token));
    jinja::Dict token = describe_token(chosen);
    token.set("top", std::move(likeliest));
    tokens.push_back(std::move(token));
  }
  if (!tokens.empty()) line.set("logprobs", std::move(tokens));
  return fmt::format("{}\n", jinja::to_json(std::move(line), {.ensure_ascii = true}).bytes());
}

std::string usage_line(const Usage& usage, Ending ending) {
  std::string line =
      fmt::format("wootz: {} prompt tokens ({} cached) in {:.2f} s; {} new tokens", usage.prompt_tokens,
                  usage.cached_tokens, usage.first_token_seconds, usage.completion_tokens);
  if (usage.completion_tokens > 1)
    line += fmt::format(" at {:.1f} tokens/s",
                        static_cast<double>(usage.completion_tokens - 1) / usage.completion_seconds);
  return fmt::format("{}; finish reason: {}\n", line, finish_reason(ending));
}

void print_result(std::string_view text) {
  std::cout << safe_for(STDOUT_FILENO, text) << std::flush;
  require(std::cout.good(), "cannot write to standard output");
}

}  // namespace

std::string safe_for(int descriptor, std::string_view text) {
  if (isatty(descriptor) == 0) return std::string(text);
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

Reply print_replies(language::Generation generation, const Arguments& arguments) {
  const bool as_json = arguments.json_lines || generation.choices() > 1 || arguments.generating.logprobs;
  std::vector<Reply> replies(generation.choices());
  bool is_reasoning = false;
  const auto take = [&](const Reply& part) {
    replies[part.choice] += part;
    if (as_json) return;
    std::cerr << safe_for(STDERR_FILENO, part.reasoning);
    is_reasoning |= !part.reasoning.empty();
    if ((!part.text.empty() || part.ending) && std::exchange(is_reasoning, false)) std::cerr << '\n';
    print_result(part.text);
  };
  try {
    generation.finish(take, Interruption::poll);
  } catch (const Error& error) {
    const auto* failure = dynamic_cast<const Failure*>(&error);
    if (failure == nullptr || failure->kind() != Failure::Kind::cancelled) {
      // Or the message would read as part of the reply.
      if (is_reasoning) std::cerr << '\n';
      if (!as_json && !replies.front().text.empty()) std::cout << '\n' << std::flush;
      throw;
    }
  }
  for (Reply& reply : replies) {
    reply.choice = &reply - replies.data();
    print_result(as_json ? json_line(reply) : language::tool_call_lines(reply) + '\n');
    if (reply.ending == Ending::context_full)
      std::cerr << "wootz: stopped because the context is full; choose a longer one with --context\n";
    if (arguments.usage && reply.ending) std::cerr << usage_line(reply.usage, *reply.ending);
  }
  return replies.front();
}

}  // namespace wootz::cli
