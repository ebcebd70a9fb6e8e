#include "wootz/compile.hpp"

#include "api/open/hub_model.hpp"
#include "api/open/tokenizer_file.hpp"
#include "frontends/trace/body.hpp"
#include "frontends/trace/gpu_memory.hpp"

namespace wootz {
namespace {

inspect::Sample sample_of(std::string label, size_t entry, const std::vector<Tensor>& inputs) {
  inspect::Sample sample{std::move(label), entry};
  for (const Tensor& input : inputs) {
    require(input.defined(), "{} has an undefined tensor", sample.label);
    TensorView elements = trace::Body::of(input).elements();
    elements.data = input.raw_data();  // This refuses a tensor that a trace has yet to compute.
    sample.inputs.push_back(trace::copy_to_cpu(elements, input.gpu()));
  }
  return sample;
}

api::SampleReaders sample_readers(const CompileOptions& options) {
  api::SampleReaders readers;
  if (!options.calibration.empty()) {
    readers.calibration = [&](const runtime::Program& /*signatures*/) {
      std::vector<inspect::Sample> samples;
      for (const std::vector<Tensor>& inputs : options.calibration)
        samples.push_back(sample_of(fmt::format("calibration[{}]", samples.size()), 0, inputs));
      return samples;
    };
  }
  if (!options.example_inputs.empty()) {
    readers.examples = [&](const runtime::Program& signatures) {
      return std::vector{
          sample_of("example_inputs", api::find_entry(signatures, std::nullopt), options.example_inputs)};
    };
  }
  return readers;
}

}  // namespace

PrecisionReport compile(const std::string& model_path, const std::string& package_path,
                        const CompileOptions& options) {
  compiler::Options compiling = {.precision = options.precision,
                                 .keep_wide = options.keep_wide,
                                 .keep_intermediate = options.keep_intermediate,
                                 .dump_dir = options.dump_dir};
  compiler::add_named_targets(compiling, options.targets);
  if (!options.winograd) compiling.skipped_passes.emplace_back("winograd");
  compiler::check_options(compiling);
  api::EntryFile entry = {api::default_entry_name,
                          api::open_or_fetch(model_path, runtime::Loading::copy, {})};
  require(options.example_inputs.empty() || entry.file.onnx_model || options.precision != Precision::none,
          "example_inputs are for measuring the error of a precision; choose one, or leave them out");
  const api::SampleReaders readers = sample_readers(options);
  if (readers.examples) entry.onnx.read_example = api::example_reader(readers.examples);
  for (const auto& [name, range] : options.dimensions)
    entry.onnx.dimensions[name] = {range.first, range.second};
  entry.quantization = options.quantize;
  if (!options.tokenizer.empty()) entry.tokenizer = api::tokenizer_attachments(options.tokenizer, {});
  return api::compile_package({entry}, compiling, package_path, readers).report;
}

}  // namespace wootz
