#include "runtime/package/source_paths.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

namespace wootz::runtime {
namespace {

namespace fs = std::filesystem;

bool is_library_root(const fs::path& folder) {
  const std::string name = folder.filename();
  return name == "site-packages" || name == "dist-packages" ||
         (name.starts_with("python3.") && folder.parent_path().filename() == "lib");
}

bool is_project_root(const fs::path& folder) {
  constexpr const char* marks[] = {".git", "pyproject.toml", "setup.py"};
  return std::ranges::any_of(marks,
                             [&](const char* mark) { return access((folder / mark).c_str(), F_OK) == 0; });
}

bool is_current(const fs::path& folder) {
  std::error_code ignored;
  return fs::equivalent(folder, ".", ignored);
}

// What lies below such a folder, as below /home, starts with a user's name.
bool is_above_homes(const fs::path& folder) {
  const char* home = std::getenv("HOME");
  return folder == folder.root_path() || folder == "/home" ||
         (home != nullptr && std::string_view(home).starts_with(folder.native() + '/'));
}

fs::path root_above(const fs::path& folder) {
  for (const auto is_root : {is_library_root, is_project_root, is_current}) {
    for (fs::path above = folder; !is_above_homes(above); above = above.parent_path()) {
      if (is_root(above)) return above;
    }
  }
  return folder;
}

// An export may come from Windows, as in "C:\Users" or "\\server\share".
fs::path as_posix(std::string location) {
  if (location.find(":\\") != 1 && location.find(":/") != 1 && !location.starts_with("\\\\")) return location;
  std::ranges::replace(location, '\\', '/');
  return '/' + location;
}

}  // namespace

std::vector<Source> with_relative_paths(std::vector<Source> sources) {
  std::map<fs::path, fs::path> roots;  // By folder, of which there are few.
  std::map<std::string, std::string> relative;
  for (Source& source : sources) {
    const auto [entry, is_new] = relative.try_emplace(source.location, source.location);
    if (const fs::path path = is_new ? as_posix(source.location).lexically_normal() : "";
        path.is_absolute()) {
      fs::path& root = roots[path.parent_path()];
      if (root.empty()) root = root_above(path.parent_path());
      entry->second = path.lexically_relative(root);
    }
    source.location = entry->second;
  }
  return sources;
}

}  // namespace wootz::runtime
