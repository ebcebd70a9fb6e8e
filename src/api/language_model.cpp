#include "api/language_model.hpp"

#include "base/error.hpp"
#include "gguf/file.hpp"

namespace wootz::api {
namespace {

ModelFile open_language_model(const std::string& path) {
  ModelFile file = ModelFile::open(path);
  require(is_language_model(file),
          "'{}' is not a language model; give a GGUF file, or a package made from one", escaped(path));
  return file;
}

runtime::Program load_or_compile(const ModelFile& file, const CacheOptions& cache, const Progress& progress,
                                 DeviceChoice& device) {
  if (file.format == ModelFile::Format::gguf)
    return compile({{.name = default_entry_name, .file = file, .cache = cache}},
                   device.aim({.progress = progress}))
        .program;
  runtime::Program program = read_package(file);
  const DType dtype = program.states.at(0).dtype;
  require(cache.dtype.value_or(dtype) == dtype,
          "'{}' has a KV cache of {}; for another, compile the GGUF file again with --cache-dtype",
          escaped(file.label), dtype);
  return program;
}

}  // namespace

DType parse_cache_dtype(std::string_view name) {
  if (name == "f16" || name == "float16") return DType::f16;
  if (name == "f32" || name == "float32") return DType::f32;
  fail("the KV cache holds float16 or float32, not '{}'", escaped(name));
}

bool is_language_model(const ModelFile& file) {
  return file.format == ModelFile::Format::gguf ||
         (file.format == ModelFile::Format::package && generation::is_language_model(read_package(file)));
}

gguf::Metadata read_metadata(const std::string& path) {
  const ModelFile file = open_language_model(path);
  if (file.format == ModelFile::Format::gguf) return gguf::File(path).metadata();
  return generation::metadata_of(read_package(file));
}

LoadedModel load_language_model(const std::string& path, const CacheOptions& cache, const Progress& progress,
                                DeviceChoice device) {
  runtime::Program program = load_or_compile(open_language_model(path), cache, progress, device);
  if (progress && device.request().kind != runtime::DeviceRequest::Kind::cpu)
    progress("loading onto the GPU");
  return device.load(std::move(program));
}

}  // namespace wootz::api
