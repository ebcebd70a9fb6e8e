#include "frontends/llm/folder/folder.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "frontends/llm/folder/model_types.hpp"
#include "frontends/llm/folder/modules.hpp"
#include "frontends/llm/folder/text_keys.hpp"
#include "language/tokenizer/limits.hpp"

namespace wootz::llm {
namespace folder {
namespace {

// The encoders of images and sound.
constexpr std::string_view encoder_tensors =
    "visual.* vision_tower.* vision_model.* vision_embedder.* audio_tower.* embed_vision.* embed_audio.* "
    "multi_modal_projector.*";

const MultimodalType* find_multimodal(const std::string& name) {
  const auto* found = std::ranges::find(multimodal_types, name, &MultimodalType::name);
  return found == std::end(multimodal_types) ? nullptr : found;
}

const ModelType& find_model_type(const std::string& name, const Config& config) {
  std::string supported;
  for (const ModelType& type : model_types) {
    if (type.name == name) return type;
    supported += fmt::format("{}{}", supported.empty() ? "" : ", ", type.name);
  }
  for (const MultimodalType& type : multimodal_types) supported += fmt::format(", {}", type.name);
  fail("the model type '{}' is not supported{}; Wootz has {}", escaped(name.substr(0, 80)),
       config.has("auto_map") ? ", and the folder's own code is never run" : "", supported);
}

void refuse_quantized(const Config& config) {
  // MLX writes the second, and names no method.
  if (config.has("quantization_config") || config.has("quantization")) {
    const std::string method = config.text("quantization_config.quant_method", "MLX");
    require(method == "mxfp4",
            "the checkpoint is quantised with {}, which Wootz does not read; use the original checkpoint, "
            "which Wootz can quantise itself, or a GGUF file",
            escaped(method.substr(0, 80)));
  }
  config.ignore("quantization_config");
}

// The settings of the text model. The others of a multimodal one are about its encoders.
Config text_model_of(const Config& whole, const MultimodalType& type) {
  Config text = whole.part("text_config");
  text.add_defaults(fmt::format(R"({{"model_type": "{}"}})", type.usual_text_type));
  if (whole.flag("tie_word_embeddings", type.usually_ties)) {
    text.alias("tie_word_embeddings", "_tie_word_embeddings");
    text.add_defaults(R"({"tie_word_embeddings": true})");
  }
  refuse_quantized(text);
  return text;
}

struct TextModel {
  Config config;
  const ModelType& type;
  bool has_encoders;
};

TextModel read_text_model(const Files& files) {
  require(files.has("config.json") || !files.has("adapter_config.json"),
          "the folder holds an adapter, and not a whole model; merge it into its base model first");
  require(files.has("config.json"),
          "the folder has no config.json, so it is not a Hugging Face model; for any other, name its file");
  Config config = files.config("config.json");
  refuse_quantized(config);
  const MultimodalType* multimodal = find_multimodal(config.text("model_type"));
  if (multimodal != nullptr) config = text_model_of(config, *multimodal);
  const ModelType& type = find_model_type(config.text("model_type"), config);
  return {std::move(config), type, multimodal != nullptr};
}

}  // namespace
}  // namespace folder

void check_folder_type(const std::string& path) { folder::read_text_model(folder::Files(path)); }

Checkpoint folder_checkpoint(const std::string& path) {
  using namespace folder;
  const Files files(path);
  auto [config, type, has_encoders] = read_text_model(files);
  Translation translation(std::move(config), files, files.tensors());
  if (has_encoders) translation.ignore_tensors(encoder_tensors);
  type.translate(translation);
  gguf::MetadataWriter keys = text_keys(files);
  add_modules(translation, keys);
  return std::move(translation).finish(std::move(keys));
}

gguf::Metadata folder_text_keys(const std::string& path) {
  return folder::text_keys(folder::Files(path)).finish();
}

Bytes folder_tokenizer(const std::string& path) {
  const folder::Files files(path);
  if (!files.has("tokenizer.json")) return {};
  Bytes json = files.read("tokenizer.json", limits::tokenizer_json_bytes);
  require(json.size() > 0, "tokenizer.json is empty; save or download it again");
  return json;
}

}  // namespace wootz::llm
