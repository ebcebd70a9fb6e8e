// The options of the commands that take a language model.

#include <charconv>

#include "base/error.hpp"
#include "tools/cli/command_line/options.hpp"

namespace wootz::cli {
namespace {

std::pair<int32_t, double> parse_logit_bias(const std::string& argument) {
  std::pair<int32_t, double> bias;
  const char* const end = argument.data() + argument.size();
  const auto [equals, error] = std::from_chars(argument.data(), end, bias.first);
  require(error == std::errc() && *equals == '=' && CLI::detail::lexical_cast(equals + 1, bias.second),
          "--logit-bias takes TOKEN=NUMBER, such as 13=-5, not '{}'", escaped(argument));
  return bias;
}

void choose_tool(GenerateOptions& options, const std::string& choice) {
  require(!choice.empty(), "--tool-choice takes auto, none, required or the name of a tool");
  if (choice == "none") {
    options.tool_choice = ToolChoice::none;
  } else if (choice == "required") {
    options.tool_choice = ToolChoice::required;
  } else if (choice != "auto") {
    options.tool_name = choice;
  }
}

void add_language_model(CLI::App& app, Arguments& arguments) {
  add_model(app, arguments);
  app.get_option("MODEL")->description(
      "A GGUF file, a Hugging Face folder, a package made from either, or a hub name as in "
      "owner/name:Q4_K_M");
}

void add_text(CLI::App& app, Arguments& arguments, const char* description) {
  add_language_model(app, arguments);
  CLI::Option* prompt = app.add_option("-p,--prompt", arguments.prompt, description)->option_text("TEXT");
  app.add_option("-f,--file", arguments.text_file, "The same from a file, or from standard input for -")
      ->option_text("FILE")
      ->excludes(prompt);
}

void add_parse_special(CLI::App& app, Arguments& arguments) {
  app.add_flag("--parse-special", arguments.generating.parse_special,
               "Take text that spells a special token as that token");
}

template <class Number>
void add_setting(CLI::App& app, const char* names, Setting<Number>& setting, Number least, Number most,
                 std::string_view description) {
  app.add_option_function<Number>(
         names, [&setting](Number value) { setting = value; },
         fmt::format("{} (default: the model's, or {})", description, Number{setting}))
      ->option_text(std::is_integral_v<Number> ? "N" : "X")
      ->check(between(least, most));
}

// All that open_generator() reads.
void add_engine(CLI::App& app, Arguments& arguments) {
  add_cache(app, arguments);
  add_quantize(app, arguments);
  CLI::Option* draft =
      app.add_option("--draft", arguments.draft, "A smaller model with the same tokens, to guess ahead")
          ->option_text("MODEL");
  app.add_flag_callback(
         "--no-speculate", [&arguments] { arguments.engine.speculate = false; },
         "Guess no tokens ahead; the text is the same")
      ->excludes(draft);
  add_device(app, arguments);
  add_map(app, arguments);
}

void add_max_sequences(CLI::App& app, Arguments& arguments) {
  app.add_option("--max-sequences", arguments.engine.max_sequences,
                 "The most texts to make at once; more wait their turn (default: 32)")
      ->option_text("N")
      ->check(between(1, 1024));
}

void add_form(CLI::App& app, Arguments& arguments) {
  GenerateOptions& options = arguments.generating;
  CLI::Option* json = app.add_flag("--json", options.json, "Make the text a JSON object");
  CLI::Option* schema = app.add_option("--json-schema", arguments.json_schema,
                                       "Make it JSON that fits this schema, or the one in this file")
                            ->option_text("SCHEMA")
                            ->excludes(json);
  CLI::Option* regex = add_parsed(app, "--regex", "PATTERN", "Make it match this regular expression",
                                  [&options](const std::string& pattern) {
                                    require(!pattern.empty(), "the pattern of --regex is empty");
                                    options.regex = pattern;
                                  })
                           ->excludes(json, schema);
  app.add_option("--grammar", arguments.grammar, "Make it follow this GBNF grammar, or the one in this file")
      ->option_text("GRAMMAR")
      ->excludes(json, schema, regex);
}

void add_reply_output(CLI::App& app, Arguments& arguments) {
  app.add_flag("--usage", arguments.usage, "Print the token counts, speed and finish reason on stderr");
  app.add_flag("--jsonl", arguments.json_lines, "Print each reply whole, with those, as a line of JSON");
  app.add_option("--replies", arguments.generating.n, "Make this many replies; more than one implies --jsonl")
      ->option_text("N")
      ->check(between(1, INT32_MAX));
  app.add_option("--logprobs", arguments.generating.logprobs,
                 "Give each token's log-probability, and the N likeliest; implies --jsonl")
      ->option_text("N")
      ->check(between(0, INT32_MAX));
}

void add_sampling(CLI::App& app, Arguments& arguments) {
  GenerateOptions& options = arguments.generating;
  app.add_option("-n,--max-tokens", options.max_tokens, "The most tokens to make (default: no limit)")
      ->option_text("N")
      ->check(between(0, INT32_MAX));
  add_setting(app, "--temperature", options.temperature, 0.0, 1e6, "0 always takes the likeliest token");
  add_setting<int64_t>(app, "--top-k", options.top_k, 0, INT32_MAX, "Keep this many tokens, or all for 0");
  add_setting(app, "--top-p", options.top_p, 0.0, 1.0, "Keep this much of the probability");
  add_setting(app, "--min-p", options.min_p, 0.0, 1.0, "Keep tokens this share as likely as the likeliest");
  add_setting(app, "--repeat-penalty", options.repeat_penalty, 1e-6, 1e6, "Above 1, avoid recent tokens");
  app.add_option("--presence-penalty", options.presence_penalty,
                 "Taken from the logit of each token that the reply has used")
      ->option_text("X")
      ->check(between(-1e6, 1e6));
  app.add_option("--frequency-penalty", options.frequency_penalty, "The same, once for each use")
      ->option_text("X")
      ->check(between(-1e6, 1e6));
  add_each(app, "--logit-bias", "TOKEN=X", "Added to the logit of the token with this id; may be repeated",
           [&options](const auto& biases) {
             for (const std::string& each : biases) {
               const auto [token, bias] = parse_logit_bias(each);
               options.logit_bias[token] = bias;
             }
           });
  app.add_option("--seed", options.seed, "For the same text each time")
      ->option_text("N")
      ->check(between(int64_t{0}, INT64_MAX));
  add_repeated(app, "--stop", options.stop, "TEXT", "End before this text; may be repeated");
  add_form(app, arguments);
  add_reply_output(app, arguments);
  add_engine(app, arguments);
}

void add_generate(CLI::App& app, Arguments& arguments) {
  add_text(app, arguments, "The text (default: standard input)");
  add_parse_special(app, arguments);
  add_sampling(app, arguments);
}

void add_chat(CLI::App& app, Arguments& arguments) {
  add_text(app, arguments, "Answer just this message");
  app.add_option("--system", arguments.system, "The system message")->option_text("TEXT");
  app.add_flag_function(
      "--thinking,!--no-thinking", [&arguments](int64_t count) { arguments.generating.thinking = count > 0; },
      "Whether a model that can think first should");
  app.add_flag_function(
      "--separate-reasoning,!--no-separate-reasoning",
      [&arguments](int64_t count) { arguments.generating.separate_reasoning = count > 0; },
      "Whether its thought goes to stderr (default: only with tools or a form for the text)");
  TemplateOptions& chat = arguments.generating.chat;
  CLI::Option* messages = app.add_option("--messages", arguments.messages_file,
                                         "Answer this conversation, a JSON list of messages")
                              ->option_text("FILE");
  app.add_flag("--continue", chat.continue_final_message, "Go on with the last of those messages")
      ->needs(messages)
      ->excludes("--prompt", "--file");
  CLI::Option* tools =
      app.add_option("--tools", arguments.tools_file, "The tools that the model may call, a JSON list")
          ->option_text("FILE");
  add_parsed(app, "--tool-choice", "WHICH", "auto (the default), none, required, or the tool to call",
             [&arguments](const std::string& choice) { choose_tool(arguments.generating, choice); })
      ->needs(tools);
  app.add_flag_callback(
         "--no-parallel-tool-calls", [&arguments] { arguments.generating.parallel_tool_calls = false; },
         "Allow a reply only one call")
      ->needs(tools);
  app.add_option("--variables", chat.variables, "More variables for the chat template, a JSON object")
      ->option_text("JSON");
  CLI::Option* name =
      app.add_option("--template", chat.chat_template, "Another of the model's chat templates")
          ->option_text("NAME");
  app.add_option("--template-file", arguments.template_file, "A chat template to use instead of the model's")
      ->option_text("FILE")
      ->excludes(name);
  app.add_flag("--print-prompt", arguments.print_prompt,
               "Print the text that the template makes, and run no model");
  app.add_option("--history", arguments.history_file, "Keep the lines that you type, for later chats")
      ->option_text("FILE");
  add_sampling(app, arguments);
}

void add_serve(CLI::App& app, Arguments& arguments) {
  ServerArguments& server = arguments.server;
  add_language_model(app, arguments);
  app.add_option("--host", server.host, "The address to listen on (default: 127.0.0.1)")
      ->option_text("ADDRESS");
  app.add_option("--port", server.port, "The port, or 0 for a free one (default: 8080)")
      ->option_text("N")
      ->check(between(0, UINT16_MAX));
  CLI::Option* key =
      app.add_option("--api-key", server.api_key, "The key that clients must give (default: $WOOTZ_API_KEY)")
          ->option_text("KEY");
  app.add_flag("--no-api-key", server.wants_no_key, "Ask for none, even if other machines can reach it")
      ->excludes(key);
  add_repeated(app, "--allow-host", server.allowed_hosts, "NAME",
               "Without a key, another name that clients may call it by; may be repeated");
  app.add_option("--max-requests", server.max_requests,
                 "The most that run or wait; more get a 503 (default: 256)")
      ->option_text("N")
      ->check(between(1, 65536));
  add_max_sequences(app, arguments);
  add_engine(app, arguments);
}

// What embed and rerank share.
void add_texts(CLI::App& app, Arguments& arguments) {
  add_language_model(app, arguments);
  add_repeated(app, "-p,--prompt", arguments.texts, "TEXT",
               "A text; may be repeated (default: each line of standard input)");
  app.add_option("-f,--file", arguments.text_file, "A file with a text to a line")
      ->option_text("FILE")
      ->excludes("--prompt");
  app.add_option("-o,--output", arguments.output, "Save the results as a .npy file, and print none")
      ->option_text("FILE");
  app.add_option("--prompt-name", arguments.embedding.prompt_name,
                 "One of the model's prompts, such as query")
      ->option_text("NAME");
  app.add_flag_function(
      "--truncate,!--no-truncate", [&arguments](int64_t count) { arguments.embedding.truncate = count > 0; },
      "Whether a text that is too long is cut, or refused (default: as the model says)");
  app.add_option("-c,--context", arguments.loading.cache.context,
                 "The most tokens of a text (default: the model's)")
      ->option_text("N")
      ->check(between(1, INT32_MAX));
  add_quantize(app, arguments);
  add_device(app, arguments);
  add_map(app, arguments);
}

void add_embed(CLI::App& app, Arguments& arguments) {
  add_texts(app, arguments);
  app.add_option("--dimensions", arguments.embedding.dimensions, "Keep this many elements of each vector")
      ->option_text("N")
      ->check(between(1, INT32_MAX));
  app.add_flag_function(
      "--normalize,!--no-normalize",
      [&arguments](int64_t count) { arguments.embedding.normalize = count > 0; },
      "Whether each vector is scaled to a length of 1 (default: as the model says)");
}

void add_rerank(CLI::App& app, Arguments& arguments) {
  add_texts(app, arguments);
  app.add_option("-q,--query", arguments.query, "What the texts should answer")
      ->option_text("TEXT")
      ->required();
}

void add_tokenize(CLI::App& app, Arguments& arguments) {
  add_text(app, arguments, "The text (default: standard input)");
  add_parse_special(app, arguments);
  app.add_flag("--no-add-special", arguments.no_special, "Leave out the BOS and EOS that the model asks for");
  app.add_flag("--json", arguments.json, "Print the ids as a JSON list");
}

void add_perplexity(CLI::App& app, Arguments& arguments) {
  add_text(app, arguments, "The text (default: standard input)");
  add_cache(app, arguments);
  add_quantize(app, arguments);
  add_device(app, arguments);
  add_map(app, arguments);
  app.get_option("--context")->description("Tokens in each chunk of the text (default: 512)");
  app.add_option("--chunks", arguments.chunks, "Score at most this many")
      ->option_text("N")
      ->check(between(1, INT32_MAX));
  app.add_flag("--json", arguments.json, "Print JSON");
}

}  // namespace

std::vector<Command> language_commands() {
  return {
      {"generate", generate, add_generate, "Continue a text with a language model"},
      {"chat", chat, add_chat, "Talk with a language model, a line of standard input at a time"},
      {"embed", embed, add_embed, "Print the vector of each text, as a line of JSON"},
      {"rerank", rerank, add_rerank, "Print a score for how well each text answers a query"},
      {"serve", serve, add_serve, "Serve a language model with OpenAI's API and a chat page"},
      {"tokenize", tokenize, add_tokenize, "Show the tokens of a text"},
      {"perplexity", perplexity, add_perplexity, "Measure how well a language model predicts a text"},
  };
}

}  // namespace wootz::cli
