#include "api/describe.hpp"
#include "cli/arguments.hpp"
#include "cli/devices.hpp"

namespace wootz::cli {
namespace {

struct Inspected {
  runtime::Program program;
  std::optional<api::Placement> placement;
};

// With neither a GPU nor NVRTC: what is not a package gets CUDA steps, but no code for them.
Inspected plan(const api::ModelFile& file, const api::CacheOptions& cache,
               const runtime::DeviceRequest& request, const ProgressLine& progress) {
  const compiler::Options options = {
      .cuda_chips = api::portable_chips(), .progress = std::cref(progress), .source_only = true};
  runtime::Program program =
      file.format == api::ModelFile::Format::package
          ? api::read_package(file)
          : api::compile({{.name = api::default_entry_name, .file = file, .cache = cache}}, options).program;
  api::Placement placement = api::Placement::planned(program, request);
  return {std::move(program), std::move(placement)};
}

Inspected open(const Arguments& arguments) {
  DeviceArguments device = arguments.device;
  if (device.gpu_memory && !device.name) device.name = "cuda";
  const runtime::DeviceRequest request = device_request(device);
  const ProgressLine progress;
  const api::ModelFile file = api::ModelFile::open(arguments.model);
  if (file.format == api::ModelFile::Format::package && (arguments.context > 0 || arguments.cache_dtype))
    throw UsageError(
        "--context and --cache-dtype are for a GGUF file, since a package has its KV cache already");
  if (request.gpu_bytes) return plan(file, cache_options(arguments), request, progress);

  api::Session session =
      api::Session::open(arguments.model, std::cref(progress), request, cache_options(arguments));
  if (request.kind == runtime::DeviceRequest::Kind::cpu) return {session.program()};
  progress.note(session.notice());
  return {session.program(), api::Placement::of(*session.model())};
}

}  // namespace

std::string inspect(const Arguments& arguments) {
  if (arguments.verify) api::verify_package(api::ModelFile::open(arguments.model));
  const auto [program, placement] = open(arguments);
  if (arguments.json) return api::describe_as_json(program, placement);
  return api::describe(program) + (placement ? describe(program, *placement) : "") +
         (arguments.verify ? "verified  every checksum holds\n" : "");
}

}  // namespace wootz::cli
