#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "runtime/thread_count.hpp"

namespace wootz::cli {
namespace {

constexpr int bad_input = 1;
constexpr int wrong_call = 2;

using Command = std::string (*)(const Arguments&);

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "wootz " WOOTZ_VERSION);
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
  }

  // Returns what goes to stdout.
  std::string execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {  // For help or the version.
      std::ostringstream text;
      app_.exit(request, text);
      return text.str();
    } catch (const CLI::ParseError& error) {
      throw UsageError(escaped(error.what()));
    }
    if (chosen_ == nullptr) throw UsageError("name a command, such as compile or run");
    if (threads_ > 0) runtime::set_thread_count(threads_);
    return chosen_(arguments_);
  }

 private:
  CLI::App& add_command(const char* name, Command command, const char* description) {
    CLI::App& app = *app_.add_subcommand(name, description);
    app.callback([this, command] { chosen_ = command; });
    add_threads(app);
    return app;
  }

  void add_threads(CLI::App& app) {
    app.add_option("--threads", threads_, "Threads that run the model (default: every usable CPU)")
        ->option_text("N")
        ->check(CLI::Range(1, runtime::max_threads));
  }

  static void add_repeated(CLI::App& app, const char* names, std::vector<std::string>& values,
                           const char* form, const char* description) {
    app.add_option(names, values, description)->option_text(form)->allow_extra_args(false);
  }

  void add_model(CLI::App& app) {
    app.add_option("MODEL", arguments_.model,
                   "A package, or a .pt2 file, GGUF file or IR text to compile first")
        ->type_name("")
        ->required();
  }

  void add_call(CLI::App& app) {
    add_model(app);
    app.add_option("-i,--input", arguments_.inputs, "The value of an input; without NAME, of the next one")
        ->option_text("[NAME=]FILE.npy");
    app.add_option("--entry", arguments_.entry, "The entry point, if there are several")->option_text("NAME");
  }

  void add_cache(CLI::App& app) {
    app.add_option("-c,--context", arguments_.context,
                   "Tokens that a language model's KV cache holds (default: 4096, or the package's)")
        ->option_text("N")
        ->check(CLI::Range(1, INT32_MAX));
    app.add_option("--cache-dtype", arguments_.cache_dtype, "Of that cache: float16 (the default) or float32")
        ->option_text("DTYPE")
        ->check(CLI::IsMember({"float16", "float32", "f16", "f32"}));
  }

  static void add_count(CLI::App& app, const char* names, std::optional<size_t>& count,
                        const char* description) {
    app.add_option(names, count, description)->option_text("N")->check(CLI::Range(0, INT32_MAX));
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
    add_repeated(app, "--target", arguments_.targets, "A,B",
                 "native, x86-64, x86-64-v3, x86-64-v4 or aarch64 (default: all for this CPU family)");
    add_repeated(app, "--state-name", arguments_.state_names, "ENTRY:BUFFER=NAME",
                 "Make a buffer of one entry point the state of that name");
    app.add_flag("--strip", arguments_.strip,
                 "Leave out source paths, module names and the text of messages");
    add_cache(app);
    add_pass_options(app);
  }

  void add_run() {
    CLI::App& app = add_command("run", run, "Run a model on .npy files");
    add_call(app);
    app.add_option("-o,--output", arguments_.output, "The folder for the results")
        ->option_text("DIR")
        ->required();
  }

  void add_timing(CLI::App& app) {
    add_call(app);
    add_repeated(app, "--shape", arguments_.shapes, "NAME=1,128", "The shape of a made-up input");
    CLI::Option* seconds =
        app.add_option("--seconds", arguments_.seconds, "How long to time it (default: 1)");
    seconds->option_text("S")->check(CLI::Range(0.0, 86'400.0));
    app.add_option("--runs", arguments_.runs, "Time exactly this many calls")
        ->option_text("N")
        ->check(CLI::Range(1, 10'000'000))
        ->excludes(seconds);
  }

  void add_bench() {
    CLI::App& app = add_command("bench", bench, "Time a model, on made-up inputs unless some are given");
    add_timing(app);
    add_count(app, "-p,--prefill-tokens", arguments_.prefill_tokens,
              "Of a language model's prompt (default: 512)");
    add_count(app, "-n,--decode-tokens", arguments_.decode_tokens, "That it takes one by one (default: 64)");
    add_count(app, "-d,--depth", arguments_.depth, "Tokens in its context before either (default: 0)");
    add_cache(app);
    app.add_flag("--json", arguments_.json, "Print JSON");
  }

  void add_profile() {
    CLI::App& app = add_command("profile", profile, "Show the time of each kernel, module and source line");
    add_timing(app);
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
    CLI::App& app = add_command("inspect", inspect, "Show a model's entry points, state, sizes and targets");
    add_model(app);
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
        ->check(CLI::Range(0.0, 1.0));
    app.add_option("--reproducer", arguments_.output, "A new folder for a cut-down model with the same fault")
        ->option_text("DIR");
    app.add_flag("--stack", arguments_.stack, "Show the operation's whole Python stack");
    app.add_flag("--json", arguments_.json, "Print JSON");
  }

  void add_pass_options(CLI::App& app) {
    add_repeated(app, "--skip-passes", arguments_.skipped_passes, "A,B", "Passes to leave out");
    app.add_flag("--time-passes", arguments_.time_passes,
                 "Print the time of each pass, and the size of the IR");
    app.add_flag("--explain", arguments_.explain, "Print why each fusion or fast path was declined");
    app.add_option("--keep-intermediate", arguments_.keep_intermediate,
                   "What to keep: none (the default), pipeline, pass or changed")
        ->option_text("LEVEL");
    app.add_option("--dump-dir", arguments_.dump_dir, "Where to keep it (default: wootz-dumps)")
        ->option_text("DIR");
  }

  CLI::App app_{"Wootz compiles PyTorch exports and GGUF language models to native code and runs them.",
                "wootz"};
  Arguments arguments_;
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
