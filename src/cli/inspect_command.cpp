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
Inspected plan(const Arguments& arguments, const runtime::DeviceRequest& request,
               const ProgressLine& progress) {
  const api::ModelFile file = api::ModelFile::open(arguments.model);
  runtime::Program program;
  if (file.format == api::ModelFile::Format::package) {
    program = api::read_package(file);
  } else {
    const compiler::Options options = {
        .cuda_chips = api::portable_chips(), .progress = std::cref(progress), .source_only = true};
    program =
        api::compile({{.name = api::default_entry_name, .file = file, .cache = cache_options(arguments)}},
                     options)
            .program;
  }
  api::Placement placement = api::Placement::planned(program, request);
  return {std::move(program), std::move(placement)};
}

Inspected open(const Arguments& arguments) {
  DeviceArguments device = arguments.device;
  if (device.gpu_memory && !device.name) device.name = "cuda";
  const runtime::DeviceRequest request = device_request(device);
  const ProgressLine progress;
  if (request.gpu_bytes) return plan(arguments, request, progress);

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
