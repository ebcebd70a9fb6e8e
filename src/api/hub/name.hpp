#pragma once

#include <optional>
#include <string>

namespace wootz::hub {

// owner/name, owner/name:Q4_K_M, or owner/name:onnx/model.onnx.
struct Name {
  std::string repository;
  std::string tag;  // Chooses among GGUF files, or is the path of an ONNX file. It may be empty.

  bool is_onnx() const { return tag.ends_with(".onnx"); }
  std::string text() const { return tag.empty() ? repository : repository + ':' + tag; }
};

// Nothing if a file or folder has that path, if it ends as the name of a file does, or if the hub allows no
// such name.
std::optional<Name> as_name(const std::string& path);

std::string in_lower_case(std::string_view text);

}  // namespace wootz::hub
