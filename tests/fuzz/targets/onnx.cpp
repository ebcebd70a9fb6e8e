// The input is an ONNX file. Beside it is a file of zeros, "weights", for its external data.

#include <cstring>
#include <filesystem>

#include "base/file.hpp"
#include "compiler/ir/verifier.hpp"
#include "formats/onnx/reader.hpp"
#include "frontends/onnx/import.hpp"
#include "fuzz/target.hpp"

namespace wootz::fuzz {
namespace {

const std::string& model_path() {
  static const TemporaryFolder folder(std::filesystem::temp_directory_path(), "wootz-fuzz-");
  static const std::string path = [] {
    write_file(folder.path() + "/weights", std::string(4096, '\0'));
    return folder.path() + "/model.onnx";
  }();
  return path;
}

// Zeros, with `extent` for each size that the file leaves open.
onnx::Examples examples_for(const onnx::ModelProto& model, int64_t extent) {
  const ir::Graph signature = onnx::declared_signature(model, {});
  onnx::Examples examples;
  for (const ir::NodeId input : signature.inputs) {
    std::vector<int64_t> shape;
    double elements = 1;
    for (const ir::Size& size : signature[input].type.shape)
      elements *= static_cast<double>(shape.emplace_back(size.is_static() ? size.value() : extent));
    require(elements <= 1 << 20, "an example would be too large");
    const Array example = Array::allocate(signature[input].type.dtype, shape);
    std::memset(example.bytes.mutable_data(), 0, example.bytes.size());
    examples[signature[input].as<ir::Input>()->name] = example;
  }
  return examples;
}

void verify(const onnx::ImportedModel& imported) { ir::verify(ir::Module{{imported.graph}}); }

}  // namespace

void read_input(const Bytes& input) {
  const bool is_recognized = onnx::is_model(input.text(), true);
  const onnx::ModelProto model = onnx::read_model(input, model_path());
  require(is_recognized, "it is not an ONNX file");
  try {
    verify(onnx::import_model(model));
  } catch (const onnx::NeedsExamples&) {
    verify(onnx::import_model(model, {.examples = examples_for(model, std::ssize(input.text()) % 3 + 1)}));
  }
}

}  // namespace wootz::fuzz
