#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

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

struct DeviceArguments {
  std::optional<std::string> name;
  std::optional<std::string> gpu_memory;
  std::optional<int64_t> gpu_layers;
  bool tf32 = false;
  bool dependent_launch = false;
};

// Each command reads the fields that it has options for.
struct Arguments {
  std::string model;
  std::vector<std::string> models;       // [NAME=]MODEL
  std::vector<std::string> inputs;       // [NAME=]FILE
  std::vector<std::string> shapes;       // NAME=SIZE,SIZE
  std::vector<std::string> state_names;  // ENTRY:BUFFER=NAME
  std::vector<std::string> targets;
  DeviceArguments device;
  std::optional<std::string> entry;
  std::vector<std::string> passes;
  std::vector<std::string> skipped_passes;
  std::optional<std::string> keep_intermediate;
  std::string dump_dir;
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
  bool strip = false;
  bool verify = false;
  bool map = false;

  // For language models.
  int64_t context = 0;
  std::optional<std::string> cache_dtype;
  std::optional<size_t> prefill_tokens, decode_tokens, depth;
  std::optional<std::string> prompt, text_file, system;
  std::optional<std::string> messages_file, tools_file, template_file;
  bool print_prompt = false;
  GenerateOptions generating;
  size_t chunks = SIZE_MAX;
  bool no_special = false;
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
std::string tokenize(const Arguments& arguments);
std::string perplexity(const Arguments& arguments);
// But these print their text as it comes.
std::string generate(const Arguments& arguments);
std::string chat(const Arguments& arguments);

}  // namespace wootz::cli
