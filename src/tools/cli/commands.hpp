#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "api/open/load_options.hpp"
#include "compiler/options.hpp"
#include "language/engine/engine.hpp"
#include "tools/serve/limits.hpp"
#include "wootz/embed_options.hpp"
#include "wootz/generate_options.hpp"

namespace wootz::cli {

// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A check has found something. What it says is the command's result, and goes to stdout.
class FailedCheck : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ServerArguments {
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  std::optional<std::string> api_key;
  bool wants_no_key = false;
  std::vector<std::string> allowed_hosts;
  size_t max_requests = serve::Capacity().requests;
};

struct ConfigArguments {
  bool cflags = false;
  bool libs = false;
  bool llm = false;
};

// Each command reads the fields that it has options for.
struct Arguments {
  std::string model;
  std::vector<std::string> models;       // [NAME=]MODEL
  std::vector<std::string> inputs;       // [NAME=]FILE
  std::vector<std::string> shapes;       // NAME=SIZE,SIZE
  std::vector<std::string> state_names;  // ENTRY:BUFFER=NAME
  std::vector<std::string> dimensions;   // NAME=SIZE or NAME=MIN..MAX
  compiler::Options compiling;
  std::optional<std::string> calibration;  // A folder, or one file.
  std::optional<std::string> tokenizer;
  api::LoadOptions loading;
  std::optional<std::string> device_name;  // As --device spells it.
  std::optional<std::string> entry;
  std::vector<std::string> passes;
  bool names_keep_level = false;  // Even if it is "none".
  std::string emit = "package";
  std::string output;
  std::optional<double> tolerance;
  std::optional<double> seconds;
  size_t runs = 0;
  std::string by;
  std::optional<std::string> trace;
  bool all = false;
  bool stack = false;
  bool list = false;
  bool explain = false;
  bool time_passes = false;
  bool json = false;
  bool verify = false;
  ConfigArguments config;

  // For language models.
  language::EngineOptions engine;
  std::optional<std::string> draft;
  std::optional<size_t> prefill_tokens, decode_tokens, depth, sequences;
  std::optional<std::string> prompt, text_file, system;
  std::optional<std::string> messages_file, tools_file, template_file, history_file;
  std::optional<std::string> json_schema, grammar;  // The text, or its file.
  bool print_prompt = false;
  bool json_lines = false;
  bool usage = false;
  GenerateOptions generating;
  size_t chunks = SIZE_MAX;
  bool no_special = false;
  ServerArguments server;

  // For embedders and rerankers.
  std::vector<std::string> texts;
  std::string query;
  EmbedOptions embedding;
};

// Each returns what goes to stdout, so a command that fails prints nothing there.
std::string compile(const Arguments& arguments);
std::string opt(const Arguments& arguments);
std::string check(const Arguments& arguments);
std::string run(const Arguments& arguments);
std::string bench(const Arguments& arguments);
std::string profile(const Arguments& arguments);
std::string report(const Arguments& arguments);
std::string inspect(const Arguments& arguments);
std::string config(const Arguments& arguments);
std::string tokenize(const Arguments& arguments);
std::string perplexity(const Arguments& arguments);
std::string embed(const Arguments& arguments);
std::string rerank(const Arguments& arguments);
// But these print their text as it comes.
std::string generate(const Arguments& arguments);
std::string chat(const Arguments& arguments);
std::string serve(const Arguments& arguments);

}  // namespace wootz::cli
