#include "compiler/dump_folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "compiler/ir/text/printer.hpp"
#include "compiler/toolchain/cuda/nvrtc.hpp"
#include "compiler/toolchain/embedded.hpp"

namespace wootz::compiler {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = "compile-";

void create_folders(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  require(!error, "cannot create the folder '{}': {}; choose another dump folder", escaped(path.string()),
          error.message());
}

// Counts on from the highest number, so that the order holds after some folders are deleted.
std::string create_numbered_folder(const std::string& parent) {
  create_folders(parent);
  uint64_t highest = 0;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    uint32_t number = 0;
    if (name.starts_with(folder_prefix))
      std::from_chars(name.data() + folder_prefix.size(), name.data() + name.size(), number);
    highest = std::max<uint64_t>(highest, number);
  }
  for (;;) {
    const std::string path = fs::path(parent) / fmt::format("{}{:04}", folder_prefix, ++highest);
    if (mkdir(path.c_str(), S_IRWXU) == 0) return path;  // Private, since it holds the weights.
    const std::error_code reason(errno, std::generic_category());
    require(reason == std::errc::file_exists, "cannot create the folder '{}': {}; choose another dump folder",
            escaped(path), reason.message());
  }
}

void keep(const fs::path& path, std::string_view text) {
  create_folders(path.parent_path());
  write_file(path, text);
}

}  // namespace

DumpFolder::DumpFolder(const std::string& parent) : path_(create_numbered_folder(parent)), weights_(path_) {}

std::string DumpFolder::next_path(std::string_view name) {
  return fmt::format("{}/{:03}-{}", path_, count_++, name);
}

std::string DumpFolder::add_ir(std::string_view name, const ir::Module& module) {
  std::string path = next_path(name) + ".wir";
  keep(path, print(module, weights_));
  return path;
}

void DumpFolder::add_text(std::string_view name, std::string_view text) {
  keep(next_path(name) + ".txt", text);
}

void DumpFolder::add_kernels(const toolchain::Recipe& recipe) {
  const fs::path folder = next_path("kernels");
  for (const auto& [name, text] : recipe.files) keep(folder / name, text);
  std::string script =
      "# The commands that build the kernels. Files are named by their hashes.\nset -e\ncd \"$(dirname "
      "\"$0\")\"\n";
  for (const std::vector<std::string>& command : recipe.commands) {
    for (const std::string& word : command) script += shell_word(word) + ' ';
    script.back() = '\n';
  }
  keep(folder / "commands.sh", script);
}

void DumpFolder::add_cuda_kernels(const std::vector<std::string>& units, const std::vector<int>& chips) {
  const fs::path folder = next_path("cuda-kernels");
  for (size_t i = 0; i < units.size(); ++i) keep(folder / fmt::format("unit-{}.cu", i), units[i]);
  for (const auto& [path, text] : toolchain::embedded_headers()) {
    if (!path.starts_with("compiler/cpu/kernels/")) keep(folder / path, text);
  }
  std::string lines;
  for (const int chip : chips) {
    for (const std::string& option : toolchain::cuda::Nvrtc::options(chip)) lines += option + ' ';
    lines.back() = '\n';
  }
  keep(folder / "nvrtc-options.txt", lines);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) ||
           std::string_view("+,-./:=_").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";  // With no backslash, which messages would escape.
  for (const char c : text) quoted += c == '\'' ? R"('"'"')" : std::string(1, c);
  return quoted + "'";
}

}  // namespace wootz::compiler
