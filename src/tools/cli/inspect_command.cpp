#include "inspect/describe/describe.hpp"
#include "tools/cli/arguments.hpp"

namespace wootz::cli {
namespace {

struct Inspected {
  runtime::Program program;
  std::optional<inspect::Placement> placement;
};

// With neither a GPU nor NVRTC: what is not a package gets CUDA steps, but no code for them.
runtime::Program compile_for_planning(const api::ModelFile& file, const Arguments& arguments,
                                      const ProgressLine& progress) {
  compiler::Options options = compiler_options(arguments, progress);
  options.cuda_chips = compiler::portable_chips();
  options.source_only = true;
  return api::compile({{.name = api::default_entry_name,
                        .file = file,
                        .cache = arguments.loading.cache,
                        .quantization = arguments.loading.quantization,
                        .onnx = onnx_options(arguments, MissingInputs::refused)}},
                      options, {.calibration = calibration_reader(arguments), .measures = false})
      .program;
}

Inspected open(const Arguments& arguments) {
  const runtime::DeviceRequest& request = arguments.loading.device;
  const ProgressLine progress;
  const api::ModelFile file = open_file(arguments);
  const api::CacheOptions& cache = arguments.loading.cache;
  const bool is_package = file.format == api::ModelFile::Format::package;
  if (is_package && cache.is_given())
    throw UsageError(
        "--context, --cache-tokens and --cache-dtype are for a GGUF file, since a package has its KV cache "
        "already");
  api::check_quantization(file, arguments.loading.quantization);
  if (is_package) api::check_dimensions(onnx_options(arguments, MissingInputs::refused).dimensions, {});
  require(is_package || !arguments.verify, "'{}' is not a Wootz package, so it has no checksums",
          escaped(file.label));
  const auto read_package = [&] {
    return arguments.verify ? api::load_package(file).program : api::read_package_without_weights(file);
  };
  if (request.gpu_bytes) {
    const runtime::Program program =
        is_package ? read_package() : compile_for_planning(file, arguments, progress);
    return {program, inspect::Placement::planned(program, request)};
  }
  if (is_package && request.kind == runtime::DeviceRequest::Kind::cpu) return {read_package()};

  api::Session session = open_session(file, arguments, MissingInputs::refused, progress);
  if (request.kind == runtime::DeviceRequest::Kind::cpu) return {session.program()};
  progress.note(session.notice());
  return {session.program(), inspect::Placement::of(*session.model())};
}

}  // namespace

std::string inspect(const Arguments& arguments) {
  const auto [program, placement] = open(arguments);
  if (arguments.json) return inspect::describe_as_json(program, placement);
  return inspect::describe(program) + (placement ? describe(program, *placement) : "") +
         (arguments.verify ? "verified  every checksum holds\n" : "");
}

}  // namespace wootz::cli
