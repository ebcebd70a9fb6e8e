#include "tools/cli/command_line/options.hpp"

#include "api/open/language_model.hpp"
#include "base/byte_size.hpp"

namespace wootz::cli {

void add_repeated(CLI::App& app, const char* names, std::vector<std::string>& values, const char* form,
                  const char* description) {
  app.add_option(names, values, description)->option_text(form)->allow_extra_args(false);
}

CLI::Option* add_parsed(CLI::App& app, const char* names, const char* form, const char* description,
                        const std::function<void(const std::string&)>& take) {
  return app.add_option_function(names, take, description)->option_text(form);
}

void add_each(CLI::App& app, const char* names, const char* form, const char* description,
              const std::function<void(const std::vector<std::string>&)>& take) {
  app.add_option_function(names, take, description)->option_text(form)->allow_extra_args(false);
}

void add_count(CLI::App& app, const char* names, std::optional<size_t>& count, const char* description) {
  app.add_option(names, count, description)->option_text("N")->check(between(0, INT32_MAX));
}

void add_model(CLI::App& app, Arguments& arguments) {
  app.add_option("MODEL", arguments.model,
                 "A package, or a .pt2, ONNX or GGUF file, Hugging Face folder or IR text to compile first")
      ->type_name("")
      ->required();
}

void add_device_name(CLI::App& app, Arguments& arguments, const char* description) {
  add_parsed(app, "--device", "DEVICE", description, [&arguments](const std::string& name) {
    arguments.device_name = name;
    arguments.loading.device = runtime::parse_device(name, arguments.loading.device);
  });
}

void add_device(CLI::App& app, Arguments& arguments) {
  runtime::DeviceRequest& device = arguments.loading.device;
  add_device_name(app, arguments,
                  "cpu (the default), cuda, cuda:N, or auto for a GPU if the model can run on one");
  add_parsed(app, "--gpu-memory", "SIZE",
             "The most to take, as in 512M or 20GiB (default: nearly all that is free)",
             [&device](const std::string& size) { device.gpu_bytes = parse_byte_size(size); });
  app.add_option("--gpu-layers", device.gpu_layers, "Give the GPU only the model's last N layers")
      ->option_text("N")
      ->check(between(0, INT32_MAX));
  app.add_flag("--cpu-experts", device.cpu_experts,
               "Leave the experts of a language model's mixture to the CPU");
  app.add_flag("--tf32", device.tf32, "Let the GPU round the operands of float32 matmuls to TF32");
  app.add_flag("--dependent-launch", device.dependent_launch,
               "Let a CUDA kernel start while the one before it ends (sm_90 and later)");
}

void add_map(CLI::App& app, Arguments& arguments) {
  app.add_flag("--map", arguments.loading.map,
               "Map a package, so that processes share its weights; do not write to it meanwhile");
}

void add_cache(CLI::App& app, Arguments& arguments) {
  app.add_option("-c,--context", arguments.loading.cache.context,
                 "The most tokens of one text, with its prompt (default: 4096, or the package's)")
      ->option_text("N")
      ->check(between(1, INT32_MAX));
  app.add_option("--cache-tokens", arguments.loading.cache.tokens,
                 "Tokens that the KV cache holds for all texts together (default: up to 16 contexts)")
      ->option_text("N")
      ->check(between(1, INT32_MAX));
  add_parsed(
      app, "--cache-dtype", "DTYPE", "Of that cache: float16 (the default), float32 or int8",
      [&arguments](const std::string& name) { arguments.loading.cache.dtype = api::parse_cache_dtype(name); })
      ->check(CLI::IsMember({"float16", "float32", "int8", "f16", "f32", "i8"}));
}

void add_quantize(CLI::App& app, Arguments& arguments) {
  add_parsed(app, "--quantize", "TYPE", "Quantise a language model's floats as it loads: q8_0 or q4_k_m",
             [&arguments](const std::string& name) {
               arguments.loading.quantization = api::parse_quantization(name);
             });
}

}  // namespace wootz::cli
