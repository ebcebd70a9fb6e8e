#include "api/open/hub_model.hpp"

#include <filesystem>

#include "api/hub/hub.hpp"
#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "frontends/llm/folder/folder.hpp"
#include "frontends/llm/import.hpp"

namespace wootz::api {

ModelFile open_or_fetch(const std::string& path_or_name, runtime::Loading loading, const Progress& progress) {
  const std::optional<hub::Name> name = hub::as_name(path_or_name);
  if (!name) return ModelFile::open(path_or_name, loading);
  require(loading == runtime::Loading::copy,
          "there is no package '{}', and only a package can be mapped; compile the model first",
          path_or_name);
  const auto check = [&](const hub::Description& description) {
    try {
      std::visit(Overloaded{[](const std::string& folder) { llm::check_folder_type(folder); },
                            [](const gguf::Metadata& keys) { llm::check_architecture(keys); }},
                 description);
    } catch (const Error& error) {
      fail("{}: {}", path_or_name, error.what());
    }
  };
  ModelFile file = ModelFile::open(hub::fetch_model(*name, progress, check));
  // A package holds native code, so none may come from a stranger.
  require(file.format == (name->is_onnx() ? ModelFile::Format::onnx : ModelFile::Format::checkpoint),
          "the file that '{}' names is not {} file", path_or_name, name->is_onnx() ? "an ONNX" : "a GGUF");
  file.label = path_or_name;
  return file;
}

std::string display_name(const std::string& path_or_name) {
  if (hub::as_name(path_or_name)) return path_or_name;
  std::error_code ignored;
  const std::filesystem::path path = path_or_name;
  // A folder's name has no ending, though it may have dots.
  return is_directory(path, ignored) ? canonical(path, ignored).filename() : path.stem();
}

}  // namespace wootz::api
