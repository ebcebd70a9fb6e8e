#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <iostream>

#include "api/open/language_model.hpp"
#include "base/byte_size.hpp"
#include "base/error.hpp"
#include "base/split.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/usage.hpp"

namespace wootz::cli {
namespace {

constexpr int bad_input = 1;
constexpr int wrong_call = 2;

using Command = std::string (*)(const Arguments&);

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

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "wootz " WOOTZ_VERSION);
    app_.formatter(help_formatter());
    app_.require_subcommand(0, 1);
    add_threads(app_);
    add_compile();
    add_run();
    add_bench();
    add_profile();
    add_report();
    add_inspect();
    add_opt();
    add_check();
    add_generate();
    add_chat();
    add_serve();
    add_tokenize();
    add_perplexity();
    add_help();
  }

  // Returns what goes to stdout.
  std::string execute(int argc, char** argv) {
    try {
      as_usage([&] { app_.parse(argc, argv); });
    } catch (const CLI::Success& request) {  // For help or the version.
      std::ostringstream text;
      app_.exit(request, text);
      return text.str();
    } catch (const CLI::ParseError& error) {
      throw UsageError(explain(app_, error));
    }
    if (app_.got_subcommand("help")) return help_text(app_, help_topic_);
    if (chosen_ == nullptr) throw UsageError("name a command, such as compile or run");
    as_usage([&] { check_options(); });
    if (threads_ > 0) runtime::set_thread_count(threads_);
    return chosen_(arguments_);
  }

 private:
  void check_options() {
    runtime::DeviceRequest& device = arguments_.loading.device;
    // It can plan for a budget without a GPU.
    if (chosen_ == inspect && device.gpu_bytes && !arguments_.device_name)
      device.kind = runtime::DeviceRequest::Kind::cuda;
    runtime::check_request(device, runtime::OptionStyle::flag);
    compiler::check_options(arguments_.compiling);
    if (arguments_.calibration) api::require_calibrated(arguments_.compiling.precision);
  }

  CLI::App& add_command(const char* name, Command command, const char* description) {
    CLI::App& app = *app_.add_subcommand(name, description);
    app.callback([this, command] { chosen_ = command; });
    add_threads(app);
    return app;
  }

  void add_threads(CLI::App& app) {
    app.add_option("--threads", threads_,
                   "Threads that run the model (default: one for each performance core)")
        ->option_text("N")
        ->check(between(1, runtime::max_threads));
  }

  static void add_repeated(CLI::App& app, const char* names, std::vector<std::string>& values,
                           const char* form, const char* description) {
    app.add_option(names, values, description)->option_text(form)->allow_extra_args(false);
  }

  // `take` is given the option's text, and throws Error if that is wrong.
  static CLI::Option* add_parsed(CLI::App& app, const char* names, const char* form, const char* description,
                                 const std::function<void(const std::string&)>& take) {
    return app.add_option_function(names, take, description)->option_text(form);
  }

  // The same for each time that it is given.
  static void add_each(CLI::App& app, const char* names, const char* form, const char* description,
                       const std::function<void(const std::vector<std::string>&)>& take) {
    app.add_option_function(names, take, description)->option_text(form)->allow_extra_args(false);
  }

  void add_model(CLI::App& app) {
    app.add_option("MODEL", arguments_.model,
                   "A package, or a .pt2 file, GGUF file or IR text to compile first")
        ->type_name("")
        ->required();
  }

  void add_inputs(CLI::App& app) {
    app.add_option("-i,--input", arguments_.inputs, "The value of an input; without NAME, of the next one")
        ->option_text("[NAME=]FILE.npy");
    app.add_option("--entry", arguments_.entry, "The entry point, if there are several")->option_text("NAME");
  }

  void add_precision(CLI::App& app) {
    add_parsed(app, "--precision", "TYPE", "Round the operands of products to bfloat16, float16 or int8",
               [this](const std::string& name) {
                 arguments_.compiling.precision = compiler::parse_precision(name);
               });
    app.add_option("--calibration", arguments_.calibration, "Typical inputs for int8, as .npz or .npy files")
        ->option_text("DIR");
    add_each(app, "--keep-wide", "A,B", "Modules for the precision to leave alone; * stands for any text",
             [this](const auto& lists) { arguments_.compiling.keep_wide = split_lists(lists); });
  }

  void add_call(CLI::App& app) {
    add_model(app);
    add_inputs(app);
    add_precision(app);
    add_device(app);
  }

  void add_device_name(CLI::App& app, const char* description) {
    add_parsed(app, "--device", "DEVICE", description, [this](const std::string& name) {
      arguments_.device_name = name;
      arguments_.loading.device = runtime::parse_device(name, arguments_.loading.device);
    });
  }

  void add_device(CLI::App& app) {
    runtime::DeviceRequest& device = arguments_.loading.device;
    add_device_name(app, "cpu (the default), cuda, cuda:N, or auto for a GPU if the model can run on one");
    add_parsed(app, "--gpu-memory", "SIZE",
               "The most to take, as in 512M or 20GiB (default: nearly all that is free)",
               [&device](const std::string& size) { device.gpu_bytes = parse_byte_size(size); });
    app.add_option("--gpu-layers", device.gpu_layers, "Give the GPU only the model's last N layers")
        ->option_text("N")
        ->check(between(0, INT32_MAX));
    app.add_flag("--tf32", device.tf32, "Let the GPU round the operands of float32 matmuls to TF32");
    app.add_flag("--dependent-launch", device.dependent_launch,
                 "Let a CUDA kernel start while the one before it ends (sm_90 and later)");
  }

  void add_map(CLI::App& app) {
    app.add_flag("--map", arguments_.loading.map,
                 "Map a package, so that processes share its weights; do not write to it meanwhile");
  }

  void add_cache(CLI::App& app) {
    app.add_option("-c,--context", arguments_.loading.cache.context,
                   "The most tokens of one text, with its prompt (default: 4096, or the package's)")
        ->option_text("N")
        ->check(between(1, INT32_MAX));
    app.add_option("--cache-tokens", arguments_.loading.cache.tokens,
                   "Tokens that the KV cache holds for all texts together (default: up to 16 contexts)")
        ->option_text("N")
        ->check(between(1, INT32_MAX));
    add_parsed(
        app, "--cache-dtype", "DTYPE", "Of that cache: float16 (the default), float32 or int8",
        [this](const std::string& name) { arguments_.loading.cache.dtype = api::parse_cache_dtype(name); })
        ->check(CLI::IsMember({"float16", "float32", "int8", "f16", "f32", "i8"}));
  }

  static void add_count(CLI::App& app, const char* names, std::optional<size_t>& count,
                        const char* description) {
    app.add_option(names, count, description)->option_text("N")->check(between(0, INT32_MAX));
  }

  void add_compile() {
    CLI::App& app =
        add_command("compile", compile, "Compile .pt2 files, a GGUF file or IR text into a package");
    app.add_option("MODEL", arguments_.models,
                   "A .pt2 file, GGUF file or IR text, or NAME=FILE for each of several entry points")
        ->type_name("")
        ->required();
    app.add_option("-o,--output", arguments_.output, "The package to write, or a new folder for C++")
        ->option_text("PATH")
        ->required();
    app.add_option("--emit", arguments_.emit, "package (the default), or cpp for source and weights")
        ->option_text("WHAT")
        ->check(CLI::IsMember({"package", "cpp"}));
    add_each(app, "--target", "A,B",
             "native, x86-64, x86-64-v3, x86-64-v4, x86-64-v4-vnni, aarch64, aarch64-dotprod, a name with "
             "features as in x86-64-v4+bf16, cuda or cuda:sm_90 (default: all for this CPU family)",
             [this](const auto& names) { compiler::add_named_targets(arguments_.compiling, names); });
    add_device_name(app, "cuda adds the target cuda; cuda:N and auto add that of this machine's GPU");
    add_precision(app);
    add_inputs(app);
    app.get_option("--input")
        ->description("An input on which to measure the precision's error")
        ->allow_extra_args(false);
    app.get_option("--entry")->description("The entry point that it is for")->needs("--input");
    add_repeated(app, "--state-name", arguments_.state_names, "ENTRY:BUFFER=NAME",
                 "Make a buffer of one entry point the state of that name");
    app.add_flag("--strip", arguments_.compiling.strip,
                 "Leave out source paths, module names and the text of messages");
    add_cache(app);
    add_pass_options(app);
  }

  void add_run() {
    CLI::App& app = add_command("run", run, "Run a model on .npy files");
    add_call(app);
    add_map(app);
    app.add_option("-o,--output", arguments_.output, "The folder for the results")
        ->option_text("DIR")
        ->required();
  }

  void add_timing(CLI::App& app) {
    add_call(app);
    add_repeated(app, "--shape", arguments_.shapes, "NAME=1,128", "The shape of a made-up input");
    CLI::Option* seconds =
        app.add_option("--seconds", arguments_.seconds, "How long to time it (default: 1)");
    seconds->option_text("S")->check(between(0.0, 86'400.0));
    app.add_option("--runs", arguments_.runs, "Time exactly this many calls")
        ->option_text("N")
        ->check(between(1, 10'000'000))
        ->excludes(seconds);
  }

  void add_bench() {
    CLI::App& app = add_command("bench", bench, "Time a model, on made-up inputs unless some are given");
    add_timing(app);
    add_map(app);
    add_count(app, "-p,--prefill-tokens", arguments_.prefill_tokens,
              "Of a language model's prompt (default: 512)");
    add_count(app, "-n,--decode-tokens", arguments_.decode_tokens, "That it takes one by one (default: 64)");
    add_count(app, "-d,--depth", arguments_.depth, "Tokens in its context before either (default: 0)");
    app.add_option("--sequences", arguments_.sequences, "Run this many together, and sum their rates")
        ->option_text("N")
        ->check(between(1, 1024));
    add_cache(app);
    app.add_flag("--json", arguments_.json, "Print JSON");
  }

  void add_profile() {
    CLI::App& app = add_command("profile", profile, "Show the time of each kernel, module and source line");
    add_timing(app);
    add_map(app);
    CLI::Option* json = app.add_flag("--json", arguments_.json, "Print JSON, with every row of every table");
    app.add_option("--by", arguments_.by, "Print one table: kernel, module or line")
        ->option_text("WHAT")
        ->check(CLI::IsMember({"kernel", "module", "line"}))
        ->excludes(json);
    app.add_flag("--all", arguments_.all, "Print every row, not just the slowest");
    app.add_option("--trace", arguments_.trace, "Also write a trace for Perfetto")->option_text("FILE");
  }

  void add_report() {
    CLI::App& app =
        add_command("report", report, "Write a web page of the source, IR, code, memory and profile");
    add_timing(app);
    app.get_option("MODEL")->description("A .pt2 file, GGUF file or IR text");
    app.add_option("-o,--output", arguments_.output, "The page to write")
        ->option_text("FILE.html")
        ->required();
  }

  void add_inspect() {
    CLI::App& app =
        add_command("inspect", inspect, "Show a model's entry points, state, sizes, targets and splits");
    add_model(app);
    add_precision(app);
    add_device(app);
    add_cache(app);
    add_map(app);
    app.add_flag("--verify", arguments_.verify, "Check every byte of a package, the weights too");
    app.add_flag("--json", arguments_.json, "Print JSON");
  }

  void add_opt() {
    CLI::App& app = add_command("opt", opt, "Run chosen passes, and print or save the IR");
    app.add_option("MODEL", arguments_.model, "A .pt2 file, GGUF file or IR text")->type_name("");
    add_repeated(app, "--passes", arguments_.passes, "A,B",
                 "Passes or pipelines to run, or all (default: none)");
    app.add_option("-o,--output", arguments_.output, "The .wir file to write, with its weights beside it")
        ->option_text("FILE");
    app.add_flag("--list", arguments_.list, "List the passes");
    add_precision(app);
    add_pass_options(app);
  }

  void add_check() {
    CLI::App& app = add_command("check", check, "Find the first operation that is wrong or gives a NaN");
    add_call(app);
    app.get_option("MODEL")->description("A .pt2 file, GGUF file or IR text");
    add_repeated(app, "--shape", arguments_.shapes, "NAME=1,128", "The shape of a made-up input");
    app.add_option("--tolerance", arguments_.tolerance,
                   "The relative error to allow (default: 1e-4, more for 16 bits)")
        ->option_text("E")
        ->check(between(0.0, 1.0));
    app.add_option("--reproducer", arguments_.output, "A new folder for a cut-down model with the same fault")
        ->option_text("DIR");
    add_skip_passes(app);
    app.add_flag("--stack", arguments_.stack, "Show the operation's whole Python stack");
    app.add_flag("--json", arguments_.json, "Print JSON");
  }

  void add_language_model(CLI::App& app) {
    add_model(app);
    app.get_option("MODEL")->description("A GGUF file, or a package made from one");
  }

  void add_text(CLI::App& app, const char* description) {
    add_language_model(app);
    CLI::Option* prompt = app.add_option("-p,--prompt", arguments_.prompt, description)->option_text("TEXT");
    app.add_option("-f,--file", arguments_.text_file, "The same from a file, or from standard input for -")
        ->option_text("FILE")
        ->excludes(prompt);
  }

  void add_parse_special(CLI::App& app) {
    app.add_flag("--parse-special", arguments_.generating.parse_special,
                 "Take text that spells a special token as that token");
  }

  template <class Number>
  static void add_setting(CLI::App& app, const char* names, Setting<Number>& setting, Number least,
                          Number most, std::string_view description) {
    app.add_option_function<Number>(
           names, [&setting](Number value) { setting = value; },
           fmt::format("{} (default: the model's, or {})", description, Number{setting}))
        ->option_text(std::is_integral_v<Number> ? "N" : "X")
        ->check(between(least, most));
  }

  // All that open_generator() reads.
  void add_engine(CLI::App& app) {
    add_cache(app);
    CLI::Option* draft =
        app.add_option("--draft", arguments_.draft, "A smaller model with the same tokens, to guess ahead")
            ->option_text("MODEL");
    app.add_flag_callback(
           "--no-speculate", [this] { arguments_.engine.speculate = false; },
           "Guess no tokens ahead; the text is the same")
        ->excludes(draft);
    add_device(app);
    add_map(app);
  }

  void add_max_sequences(CLI::App& app) {
    app.add_option("--max-sequences", arguments_.engine.max_sequences,
                   "The most texts to make at once; more wait their turn (default: 32)")
        ->option_text("N")
        ->check(between(1, 1024));
  }

  void add_sampling(CLI::App& app) {
    GenerateOptions& options = arguments_.generating;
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
    add_form(app);
    add_reply_output(app);
    add_engine(app);
  }

  void add_form(CLI::App& app) {
    GenerateOptions& options = arguments_.generating;
    CLI::Option* json = app.add_flag("--json", options.json, "Make the text a JSON object");
    CLI::Option* schema = app.add_option("--json-schema", arguments_.json_schema,
                                         "Make it JSON that fits this schema, or the one in this file")
                              ->option_text("SCHEMA")
                              ->excludes(json);
    CLI::Option* regex = add_parsed(app, "--regex", "PATTERN", "Make it match this regular expression",
                                    [&options](const std::string& pattern) {
                                      require(!pattern.empty(), "the pattern of --regex is empty");
                                      options.regex = pattern;
                                    })
                             ->excludes(json, schema);
    app.add_option("--grammar", arguments_.grammar,
                   "Make it follow this GBNF grammar, or the one in this file")
        ->option_text("GRAMMAR")
        ->excludes(json, schema, regex);
  }

  void add_reply_output(CLI::App& app) {
    app.add_flag("--usage", arguments_.usage, "Print the token counts, speed and finish reason on stderr");
    app.add_flag("--jsonl", arguments_.json_lines, "Print each reply whole, with those, as a line of JSON");
    app.add_option("--replies", arguments_.generating.n,
                   "Make this many replies; more than one implies --jsonl")
        ->option_text("N")
        ->check(between(1, INT32_MAX));
    app.add_option("--logprobs", arguments_.generating.logprobs,
                   "Give each token's log-probability, and the N likeliest; implies --jsonl")
        ->option_text("N")
        ->check(between(0, INT32_MAX));
  }

  void add_generate() {
    CLI::App& app = add_command("generate", generate, "Continue a text with a language model");
    add_text(app, "The text (default: standard input)");
    add_parse_special(app);
    add_sampling(app);
  }

  void add_chat() {
    CLI::App& app =
        add_command("chat", chat, "Talk with a language model, a line of standard input at a time");
    add_text(app, "Answer just this message");
    app.add_option("--system", arguments_.system, "The system message")->option_text("TEXT");
    app.add_flag_function(
        "--thinking,!--no-thinking", [this](int64_t count) { arguments_.generating.thinking = count > 0; },
        "Whether a model that can think first should");
    app.add_flag_function(
        "--separate-reasoning,!--no-separate-reasoning",
        [this](int64_t count) { arguments_.generating.separate_reasoning = count > 0; },
        "Whether its thought goes to stderr (default: only with tools or a form for the text)");
    TemplateOptions& chat = arguments_.generating.chat;
    CLI::Option* messages = app.add_option("--messages", arguments_.messages_file,
                                           "Answer this conversation, a JSON list of messages")
                                ->option_text("FILE");
    app.add_flag("--continue", chat.continue_final_message, "Go on with the last of those messages")
        ->needs(messages)
        ->excludes("--prompt", "--file");
    CLI::Option* tools =
        app.add_option("--tools", arguments_.tools_file, "The tools that the model may call, a JSON list")
            ->option_text("FILE");
    add_parsed(app, "--tool-choice", "WHICH", "auto (the default), none, required, or the tool to call",
               [this](const std::string& choice) { choose_tool(arguments_.generating, choice); })
        ->needs(tools);
    app.add_flag_callback(
           "--no-parallel-tool-calls", [this] { arguments_.generating.parallel_tool_calls = false; },
           "Allow a reply only one call")
        ->needs(tools);
    app.add_option("--variables", chat.variables, "More variables for the chat template, a JSON object")
        ->option_text("JSON");
    CLI::Option* name =
        app.add_option("--template", chat.chat_template, "Another of the model's chat templates")
            ->option_text("NAME");
    app.add_option("--template-file", arguments_.template_file,
                   "A chat template to use instead of the model's")
        ->option_text("FILE")
        ->excludes(name);
    app.add_flag("--print-prompt", arguments_.print_prompt,
                 "Print the text that the template makes, and run no model");
    app.add_option("--history", arguments_.history_file, "Keep the lines that you type, for later chats")
        ->option_text("FILE");
    add_sampling(app);
  }

  void add_serve() {
    CLI::App& app = add_command("serve", serve, "Serve a language model with OpenAI's API and a chat page");
    ServerArguments& server = arguments_.server;
    add_language_model(app);
    app.add_option("--host", server.host, "The address to listen on (default: 127.0.0.1)")
        ->option_text("ADDRESS");
    app.add_option("--port", server.port, "The port, or 0 for a free one (default: 8080)")
        ->option_text("N")
        ->check(between(0, UINT16_MAX));
    CLI::Option* key = app.add_option("--api-key", server.api_key,
                                      "The key that clients must give (default: $WOOTZ_API_KEY)")
                           ->option_text("KEY");
    app.add_flag("--no-api-key", server.wants_no_key, "Ask for none, even if other machines can reach it")
        ->excludes(key);
    add_repeated(app, "--allow-host", server.allowed_hosts, "NAME",
                 "Without a key, another name that clients may call it by; may be repeated");
    app.add_option("--max-requests", server.max_requests,
                   "The most that run or wait; more get a 503 (default: 256)")
        ->option_text("N")
        ->check(between(1, 65536));
    add_max_sequences(app);
    add_engine(app);
  }

  void add_tokenize() {
    CLI::App& app = add_command("tokenize", tokenize, "Show the tokens of a text");
    add_text(app, "The text (default: standard input)");
    add_parse_special(app);
    app.add_flag("--no-add-special", arguments_.no_special,
                 "Leave out the BOS and EOS that the model asks for");
    app.add_flag("--json", arguments_.json, "Print the ids as a JSON list");
  }

  void add_perplexity() {
    CLI::App& app =
        add_command("perplexity", perplexity, "Measure how well a language model predicts a text");
    add_text(app, "The text (default: standard input)");
    add_cache(app);
    add_device(app);
    add_map(app);
    app.get_option("--context")->description("Tokens in each chunk of the text (default: 512)");
    app.add_option("--chunks", arguments_.chunks, "Score at most this many")
        ->option_text("N")
        ->check(between(1, INT32_MAX));
    app.add_flag("--json", arguments_.json, "Print JSON");
  }

  void add_help() {
    CLI::App& app = *app_.add_subcommand("help", "Show the commands, or the options of one");
    app.add_option("COMMAND", help_topic_, "The command to describe")->type_name("");
  }

  void add_skip_passes(CLI::App& app) {
    add_each(app, "--skip-passes", "A,B", "Passes to leave out",
             [this](const auto& lists) { arguments_.compiling.skipped_passes = split_lists(lists); });
  }

  void add_pass_options(CLI::App& app) {
    add_skip_passes(app);
    app.add_flag("--time-passes", arguments_.time_passes,
                 "Print the time of each pass, and the size of the IR");
    app.add_flag("--explain", arguments_.explain, "Print why each fusion or fast path was declined");
    add_parsed(app, "--keep-intermediate", "LEVEL",
               "What to keep: none (the default), pipeline, pass or changed",
               [this](const std::string& level) {
                 arguments_.compiling.keep_intermediate = compiler::parse_keep_intermediate(level);
                 arguments_.names_keep_level = true;
               });
    app.add_option("--dump-dir", arguments_.compiling.dump_dir, "Where to keep it (default: wootz-dumps)")
        ->option_text("DIR");
  }

  CLI::App app_{"Wootz compiles PyTorch exports and GGUF language models to native code and runs them.",
                "wootz"};
  Arguments arguments_;
  std::string help_topic_;
  int threads_ = 0;
  Command chosen_ = nullptr;
};

int report_error(std::string_view message, int status) {
  std::cerr << "wootz: error: " << message << '\n';
  if (status == wrong_call) std::cerr << "See 'wootz --help' and 'wootz COMMAND --help'.\n";
  return status;
}

}  // namespace
}  // namespace wootz::cli

int main(int argc, char** argv) {
  using namespace wootz::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit then gives an error, as a full disk does.
  try {
    std::cout << CommandLine().execute(argc, argv) << std::flush;
    return std::cout ? 0 : report_error("cannot write to standard output", bad_input);
  } catch (const FailedCheck& finding) {
    std::cout << finding.what() << std::flush;
    return bad_input;
  } catch (const UsageError& error) {
    return report_error(error.what(), wrong_call);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory", bad_input);
  } catch (const std::exception& error) {
    return report_error(error.what(), bad_input);
  }
}
