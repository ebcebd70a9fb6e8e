// People open a .pt2 or GGUF file from a stranger, since it holds no code. A package under such a name would
// run its own.

#include <algorithm>
#include <filesystem>

#include "base/failure.hpp"
#include "runtime/package/package.hpp"

namespace wootz::runtime {
namespace {

constexpr std::string_view untrusted_extensions[] = {"pt2", "pt",  "pth",  "gguf",        "ggml", "wir",
                                                     "npy", "npz", "onnx", "safetensors", "json", "zip"};

// The last extension that is known decides. So "model.pt2.wootz" is a package's name, and "model.gguf.1" and
// "model.gguf?download=true", which downloaders make, are not.
std::string_view untrusted_extension(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  for (size_t dot = name.rfind('.'); dot != std::string::npos; dot = name.rfind('.')) {
    const size_t end = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789", dot + 1);
    const std::string extension = name.substr(dot + 1, end - dot - 1);
    if (extension == "wootz") break;
    const auto* found = std::ranges::find(untrusted_extensions, extension);
    if (found != std::end(untrusted_extensions)) return *found;
    name.resize(dot);
  }
  return {};
}

}  // namespace

void require_package_name(const std::string& path) {
  constexpr int most_links = 40;  // As many as Linux follows.
  std::filesystem::path name = path;
  std::error_code not_a_link;
  for (int links = 0; links <= most_links && !not_a_link; ++links) {
    if (const std::string_view extension = untrusted_extension(name.filename()); !extension.empty()) {
      fail(Failure::Kind::unreadable_file,
           "'{}' is the name of a .{} file, and cannot be that of a Wootz package, which holds native code; "
           "if "
           "you trust the package, give it a name that ends in .wootz",
           escaped(name.native()), extension);
    }
    name = name.parent_path() / std::filesystem::read_symlink(name, not_a_link);
  }
}

}  // namespace wootz::runtime
