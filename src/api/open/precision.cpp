#include "api/open/precision.hpp"

#include <algorithm>

#include "inspect/precision/accuracy.hpp"
#include "inspect/precision/layers.hpp"

namespace wootz::api {
namespace {

std::vector<inspect::Sample> read_examples(const ir::Module& module, const ReadSamples& read) {
  if (!read) return {};
  const runtime::Program signatures = plan::signatures_of(module);
  std::vector<inspect::Sample> samples = read(signatures);
  for (const inspect::Sample& sample : samples) check_sample(signatures, sample);
  return samples;
}

// A few from all over the list, since people sort their data.
std::vector<inspect::Sample> some_of(const std::vector<inspect::Sample>& samples) {
  const size_t count = std::min<size_t>(samples.size(), 8);
  std::vector<inspect::Sample> chosen;
  for (size_t i = 0; i < count; ++i) chosen.push_back(samples[i * samples.size() / count]);
  return chosen;
}

}  // namespace

void require_calibrated(Precision precision) {
  require(precision == Precision::int8,
          "calibration is for the precision int8, but {}; choose int8, or leave the calibration out",
          precision == Precision::none ? "none was given"
                                       : fmt::format("it is {}", compiler::precision_name(precision)));
}

std::vector<inspect::Sample> add_calibration(const ir::Module& module, compiler::Options& options,
                                             const ReadSamples& calibration) {
  if (!calibration) return {};
  require(module.entries.size() == 1,
          "calibration needs a model with one entry point, and this has {}; compile them apart, or use int8 "
          "without calibration",
          module.entries.size());
  if (options.progress) options.progress("reading the calibration data");
  const runtime::Program signatures = plan::signatures_of(module);
  std::vector<inspect::Sample> samples = calibration(signatures);
  require(!samples.empty(), "the calibration data is empty; give some samples, or leave the calibration out");
  for (const inspect::Sample& sample : samples) {
    check_calibration_sample(signatures, sample);
    options.calibration.push_back(sample.inputs);
  }
  return samples;
}

CompiledModel compile_with_precision(ir::Module module, compiler::Options options,
                                     const SampleReaders& readers,
                                     std::vector<runtime::Attachment> attachments) {
  const std::vector<inspect::Sample> calibration = add_calibration(module, options, readers.calibration);
  std::vector<inspect::Sample> samples = read_examples(module, readers.examples);
  if (samples.empty() && readers.measures) samples = some_of(calibration);
  // Without samples, nothing need keep the wide weights.
  const ir::Module imported = samples.empty() ? ir::Module() : module;

  if (!samples.empty()) options.pending_weights = nullptr;  // The program is about to run.
  PrecisionReport report{options.precision};
  compiler::Compiled compiled = compiler::compile(
      std::move(module), inspect::listing_layers(options, report.layers), std::move(attachments));
  if (!samples.empty()) inspect::measure_outputs(report, imported, compiled, options, samples);
  return {std::move(compiled), std::move(report)};
}

}  // namespace wootz::api
