#pragma once

#include <optional>

#include "api/open/device_choice.hpp"
#include "api/open/entry_choice.hpp"
#include "api/open/load_options.hpp"
#include "api/open/onnx_model.hpp"
#include "api/open/precision.hpp"
#include "runtime/package/package.hpp"

// Model files, told apart by their content. Errors name the file.

namespace wootz::llm {
struct Checkpoint;
}

namespace wootz::api {

using compiler::Progress;

struct ModelFile {
  // A checkpoint is a language model that is yet to be compiled: a GGUF file, or a Hugging Face folder.
  enum class Format : uint8_t { export_archive, onnx, ir_text, package, checkpoint };

  std::string label;  // What errors call it.
  Format format = Format::export_archive;
  // It stays open, so that all that is learnt from it is about one file, whatever becomes of its name.
  std::shared_ptr<const ReadOnlyFile> opened;
  // A private copy of an ONNX file or of IR text. The other formats are read as they are used, though for
  // compile_package() this may be a mapping of a .pt2 file.
  Bytes bytes;
  runtime::Loading loading = runtime::Loading::copy;
  // A folder has these in place of `opened`. The second is empty if it has no tokenizer.json.
  std::shared_ptr<const llm::Checkpoint> folder = {};
  Bytes tokenizer_json = {};
  std::shared_ptr<const onnx::ModelProto> onnx_model = {};  // Its weights may point into `bytes`.

  // Whether it is one entry point, as a framework exported it.
  bool is_export() const { return format == Format::export_archive || format == Format::onnx; }

  // For a checkpoint: "a GGUF file" or "a Hugging Face folder".
  std::string_view kind_of_checkpoint() const { return folder ? "a Hugging Face folder" : "a GGUF file"; }

  // Throws Error when the file is in none of the formats, is a package under the name of another format, or
  // is to be mapped and is no package.
  static ModelFile open(const std::string& path, runtime::Loading loading = runtime::Loading::copy);
  // It can have no external data.
  static ModelFile of_onnx_bytes(std::string_view content);
};

struct EntryFile {
  std::string name;
  ModelFile file;
  // For some buffers, the name of the state that each is. The others go by their own names.
  std::map<std::string, std::string> state_names;
  CacheOptions cache;                              // Only for a checkpoint.
  Quantization quantization = Quantization::none;  // The same.
  // Leaves out those of a checkpoint's entry points that text is not generated with on the device.
  bool only_for_text = false;
  // From tokenizer_attachments(), for the whole package. Only the first entry's counts.
  std::vector<runtime::Attachment> tokenizer = {};
  OnnxOptions onnx = {};  // Any other file ignores the example.
};

// Throws Error for a precision with a package or a checkpoint, whose types are settled.
void check_precision(const ModelFile& file, Precision precision);
// Throws Error for a quantisation with anything but a checkpoint.
void check_quantization(const ModelFile& file, Quantization quantization);

// Each export becomes one entry point, and IR text or a checkpoint, which must be alone, brings its own.
// The weights may point into the files.
ir::Module import_module(const std::vector<EntryFile>& entries);
// The same for a caller that will compile it with these options, which get the calibration data.
ir::Module import_module(const std::vector<EntryFile>& entries, compiler::Options& options,
                         const ReadSamples& calibration);
// The same for one file, but IR text gets none of the guards that make it safe to run.
ir::Module read_as_written(const ModelFile& file, const OnnxOptions& onnx = {});
// Imports and compiles. A language model gets its attachments.
CompiledModel compile(const std::vector<EntryFile>& entries, const compiler::Options& options,
                      const SampleReaders& readers = {});
runtime::Package load_package(const ModelFile& file);
// For describing it. See runtime::read_package_without_weights().
runtime::Program read_package_without_weights(const ModelFile& file);

// Compiles and saves, leaving nothing behind on failure. With no CPU named, the package gets code for
// every CPU of this family, so that it can be shipped. The result has only its log and its report.
CompiledModel compile_package(const std::vector<EntryFile>& entries, compiler::Options options,
                              const std::string& path, const SampleReaders& readers = {});

}  // namespace wootz::api
