// The options of the commands that take any model.

#include "base/split.hpp"
#include "tools/cli/command_line/options.hpp"

namespace wootz::cli {
namespace {

void add_inputs(CLI::App& app, Arguments& arguments) {
  app.add_option("-i,--input", arguments.inputs, "The value of an input; without NAME, of the next one")
      ->option_text("[NAME=]FILE.npy");
  app.add_option("--entry", arguments.entry, "The entry point, if there are several")->option_text("NAME");
}

void add_precision(CLI::App& app, Arguments& arguments) {
  add_parsed(app, "--precision", "TYPE", "Round the operands of products to bfloat16, float16 or int8",
             [&arguments](const std::string& name) {
               arguments.compiling.precision = compiler::parse_precision(name);
             });
  app.add_option("--calibration", arguments.calibration, "Typical inputs for int8, as .npz or .npy files")
      ->option_text("DIR");
  add_each(app, "--keep-wide", "A,B", "Modules for the precision to leave alone; * stands for any text",
           [&arguments](const auto& lists) { arguments.compiling.keep_wide = split_lists(lists); });
}

void add_dimensions(CLI::App& app, Arguments& arguments) {
  add_repeated(app, "--dimension", arguments.dimensions, "NAME=1..512",
               "Fix or bound a dimension of an ONNX model");
}

// For a command that runs nothing.
void add_example(CLI::App& app, Arguments& arguments) {
  add_repeated(app, "-i,--input", arguments.inputs, "[NAME=]FILE.npy",
               "An input, for an ONNX model that needs an example");
  add_dimensions(app, arguments);
}

void add_call(CLI::App& app, Arguments& arguments) {
  add_model(app, arguments);
  add_inputs(app, arguments);
  add_dimensions(app, arguments);
  add_precision(app, arguments);
  add_device(app, arguments);
}

void add_timing(CLI::App& app, Arguments& arguments) {
  add_call(app, arguments);
  add_repeated(app, "--shape", arguments.shapes, "NAME=1,128", "The shape of a made-up input");
  CLI::Option* seconds = app.add_option("--seconds", arguments.seconds, "How long to time it (default: 1)");
  seconds->option_text("S")->check(between(0.0, 86'400.0));
  app.add_option("--runs", arguments.runs, "Time exactly this many calls")
      ->option_text("N")
      ->check(between(1, 10'000'000))
      ->excludes(seconds);
}

void add_skip_passes(CLI::App& app, Arguments& arguments) {
  add_each(app, "--skip-passes", "A,B", "Passes to leave out",
           [&arguments](const auto& lists) { arguments.compiling.skipped_passes = split_lists(lists); });
}

void add_pass_options(CLI::App& app, Arguments& arguments) {
  add_skip_passes(app, arguments);
  app.add_flag("--time-passes", arguments.time_passes, "Print the time of each pass, and the size of the IR");
  app.add_flag("--explain", arguments.explain, "Print why each fusion or fast path was declined");
  add_parsed(app, "--keep-intermediate", "LEVEL",
             "What to keep: none (the default), pipeline, pass or changed",
             [&arguments](const std::string& level) {
               arguments.compiling.keep_intermediate = compiler::parse_keep_intermediate(level);
               arguments.names_keep_level = true;
             });
  app.add_option("--dump-dir", arguments.compiling.dump_dir, "Where to keep it (default: wootz-dumps)")
      ->option_text("DIR");
}

void add_compile(CLI::App& app, Arguments& arguments) {
  app.add_option(
         "MODEL", arguments.models,
         "A .pt2, ONNX or GGUF file, Hugging Face folder or IR text, or NAME=FILE for each of several "
         "entry points")
      ->type_name("")
      ->required();
  app.add_option("-o,--output", arguments.output, "The package to write, or a new folder for C++")
      ->option_text("PATH")
      ->required();
  app.add_option("--emit", arguments.emit, "package (the default), or cpp for source and weights")
      ->option_text("WHAT")
      ->check(CLI::IsMember({"package", "cpp"}));
  add_each(app, "--target", "A,B",
           "native, x86-64, x86-64-v3, x86-64-v4, x86-64-v4-vnni, aarch64, aarch64-dotprod, a name with "
           "features as in x86-64-v4+bf16, cuda or cuda:sm_90 (default: all for this CPU family)",
           [&arguments](const auto& names) { compiler::add_named_targets(arguments.compiling, names); });
  add_device_name(app, arguments,
                  "cuda adds the target cuda; cuda:N and auto add that of this machine's GPU");
  add_precision(app, arguments);
  add_inputs(app, arguments);
  app.get_option("--input")
      ->description("An input on which to measure the precision's error, or an example for an ONNX model")
      ->allow_extra_args(false);
  app.get_option("--entry")->description("The entry point that it is for")->needs("--input");
  add_dimensions(app, arguments);
  add_repeated(app, "--state-name", arguments.state_names, "ENTRY:BUFFER=NAME",
               "Make a buffer of one entry point the state of that name");
  app.add_option("--tokenizer", arguments.tokenizer,
                 "Store this tokenizer in the package: a file, a folder or a hub name")
      ->option_text("SOURCE");
  app.add_flag("--strip", arguments.compiling.strip,
               "Leave out source paths, module names and the text of messages");
  add_cache(app, arguments);
  add_quantize(app, arguments);
  add_pass_options(app, arguments);
}

void add_run(CLI::App& app, Arguments& arguments) {
  add_call(app, arguments);
  add_map(app, arguments);
  add_quantize(app, arguments);
  app.add_option("-o,--output", arguments.output, "The folder for the results")
      ->option_text("DIR")
      ->required();
  app.add_option("--seed", arguments.generating.seed, "For the model's random numbers (default: 0)")
      ->option_text("N")
      ->check(between(int64_t{0}, INT64_MAX));
}

void add_bench(CLI::App& app, Arguments& arguments) {
  add_timing(app, arguments);
  add_map(app, arguments);
  add_count(app, "-p,--prefill-tokens", arguments.prefill_tokens,
            "Of a language model's prompt (default: 512)");
  add_count(app, "-n,--decode-tokens", arguments.decode_tokens, "That it takes one by one (default: 64)");
  add_count(app, "-d,--depth", arguments.depth, "Tokens in its context before either (default: 0)");
  app.add_option("--sequences", arguments.sequences, "Run this many together, and sum their rates")
      ->option_text("N")
      ->check(between(1, 1024));
  add_cache(app, arguments);
  add_quantize(app, arguments);
  app.add_flag("--json", arguments.json, "Print JSON");
}

void add_profile(CLI::App& app, Arguments& arguments) {
  add_timing(app, arguments);
  add_map(app, arguments);
  add_quantize(app, arguments);
  CLI::Option* json = app.add_flag("--json", arguments.json, "Print JSON, with every row of every table");
  app.add_option("--by", arguments.by, "Print one table: kernel, module or line")
      ->option_text("WHAT")
      ->check(CLI::IsMember({"kernel", "module", "line"}))
      ->excludes(json);
  app.add_flag("--all", arguments.all, "Print every row, not just the slowest");
  app.add_option("--trace", arguments.trace, "Also write a trace for Perfetto")->option_text("FILE");
}

void add_report(CLI::App& app, Arguments& arguments) {
  add_timing(app, arguments);
  app.get_option("MODEL")->description("A .pt2, ONNX or GGUF file, Hugging Face folder or IR text");
  app.add_option("-o,--output", arguments.output, "The page to write")->option_text("FILE.html")->required();
}

void add_inspect(CLI::App& app, Arguments& arguments) {
  add_model(app, arguments);
  add_example(app, arguments);
  add_precision(app, arguments);
  add_device(app, arguments);
  add_cache(app, arguments);
  add_quantize(app, arguments);
  add_map(app, arguments);
  app.add_flag("--verify", arguments.verify, "Check every byte of a package, the weights too");
  app.add_flag("--json", arguments.json, "Print JSON");
}

void add_opt(CLI::App& app, Arguments& arguments) {
  app.add_option("MODEL", arguments.model, "A .pt2, ONNX or GGUF file, Hugging Face folder or IR text")
      ->type_name("");
  add_repeated(app, "--passes", arguments.passes, "A,B",
               "Passes or pipelines to run, or all (default: none)");
  app.add_option("-o,--output", arguments.output, "The .wir file to write, with its weights beside it")
      ->option_text("FILE");
  app.add_flag("--list", arguments.list, "List the passes");
  add_example(app, arguments);
  add_precision(app, arguments);
  add_pass_options(app, arguments);
}

void add_check(CLI::App& app, Arguments& arguments) {
  add_call(app, arguments);
  app.get_option("MODEL")->description("A .pt2, ONNX or GGUF file, Hugging Face folder or IR text");
  add_repeated(app, "--shape", arguments.shapes, "NAME=1,128", "The shape of a made-up input");
  app.add_option("--tolerance", arguments.tolerance,
                 "The relative error to allow (default: 1e-4, more for 16 bits)")
      ->option_text("E")
      ->check(between(0.0, 1.0));
  app.add_option("--reproducer", arguments.output, "A new folder for a cut-down model with the same fault")
      ->option_text("DIR");
  add_skip_passes(app, arguments);
  app.add_flag("--stack", arguments.stack, "Show the operation's whole Python stack");
  app.add_flag("--json", arguments.json, "Print JSON");
}

void add_config(CLI::App& app, Arguments& arguments) {
  app.add_flag("--cflags", arguments.config.cflags, "Print the flags that find the headers");
  app.add_flag("--libs", arguments.config.libs, "Print the flags that link the static runtime");
  app.add_flag("--llm", arguments.config.llm, "Link libwootz_llm too, for language models and tokenizers");
}

}  // namespace

std::vector<Command> model_commands() {
  return {
      {"compile", compile, add_compile,
       "Compile .pt2 or ONNX files, a language model or IR text into a package"},
      {"run", run, add_run, "Run a model on .npy files"},
      {"bench", bench, add_bench, "Time a model, on made-up inputs unless some are given"},
      {"profile", profile, add_profile, "Show the time of each kernel, module and source line"},
      {"report", report, add_report, "Write a web page of the source, IR, code, memory and profile"},
      {"inspect", inspect, add_inspect, "Show a model's entry points, state, sizes, targets and splits"},
      {"opt", opt, add_opt, "Run chosen passes, and print or save the IR"},
      {"check", check, add_check, "Find the first operation that is wrong or gives a NaN"},
      {"config", config, add_config, "Print the flags that build a C program with Wootz's runtime"},
  };
}

}  // namespace wootz::cli
