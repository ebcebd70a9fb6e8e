#include "api/hub/name.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/split.hpp"

namespace wootz::hub {
namespace {

// A mistyped path must not go out to the network.
constexpr std::string_view file_endings =
    ".bin .ckpt .ggml .gguf .git .gz .json .model .npy .npz .onnx .pkl .pt .pt2 .pth .safetensors .tar .txt "
    ".wir .wootz .zip";

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool is_word(std::string_view text, std::string_view punctuation) {
  return !text.empty() && is_word_character(text.front()) && is_word_character(text.back()) &&
         std::ranges::all_of(text, [&](char c) {
           return is_word_character(c) || punctuation.find(c) != std::string_view::npos;
         });
}

// The cache spells the slash as two hyphens.
bool is_owner_or_name(std::string_view text) {
  return text.size() <= 96 && is_word(text, "-.") && text.find("--") == std::string_view::npos &&
         text.find("..") == std::string_view::npos;
}

bool ends_as_a_file(std::string_view text) {
  const std::string lower = in_lower_case(text);
  return std::ranges::any_of(split_words(file_endings),
                             [&](std::string_view ending) { return lower.ends_with(ending); });
}

}  // namespace

std::optional<Name> as_name(const std::string& path) {
  const size_t colon = path.find(':');
  Name name = {path.substr(0, colon), colon == std::string::npos ? "" : path.substr(colon + 1)};
  const std::vector<std::string_view> parts = split(name.repository, '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_owner_or_name) ||
      ends_as_a_file(name.is_onnx() ? name.repository : path) ||
      (colon != std::string::npos && !is_word(name.tag, "-./+")))
    return std::nullopt;
  // A broken link, or a folder that may not be searched, is still the user's own.
  struct stat status = {};
  if (lstat(path.c_str(), &status) == 0 || (errno != ENOENT && errno != ENOTDIR)) return std::nullopt;
  return name;
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower)
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  return lower;
}

}  // namespace wootz::hub
