#include "base/atomic_folder.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"

namespace wootz {

namespace fs = std::filesystem;

AtomicFolder::AtomicFolder(const std::string& path) : label_(escaped(path)) {
  require(!path.empty(), "cannot write a folder with an empty name");
  std::error_code error;
  path_ = fs::absolute(path, error);
  if (!error) path_ = fs::weakly_canonical(path_, error);
  check(error);
  if (!path_.has_filename()) path_ = path_.parent_path();

  if (fs::exists(path_, error)) {
    require(fs::is_directory(path_, error) && fs::is_empty(path_, error),
            "'{}' exists and is not an empty folder; remove it, or name a new folder", label_);
    // Replacing it would leave the user's shell in a folder that is gone.
    require(!fs::equivalent(path_, ".", error), "'{}' is the current folder; name a new one", label_);
  }
  if (access((path_.parent_path() / "").c_str(), W_OK) != 0) check({errno, std::generic_category()});
}

std::string AtomicFolder::place_for(const std::string& relative_path) {
  try {
    // A level down, because the workspace itself is private whatever the umask says.
    if (!workspace_)
      staged_ = workspace_.emplace(path_.parent_path(), partial_folder_prefix).path() + "/folder";
  } catch (const std::system_error& error) {
    check(error.code());
  }
  const fs::path file = staged_ / relative_path;
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  check(error);
  return file;
}

void AtomicFolder::commit() {
  std::error_code error;
  fs::rename(staged_, path_, error);  // Fails if the path has gained any content meanwhile.
  check(error);
}

void AtomicFolder::check(const std::error_code& error) const {
  require(!error, "cannot write the folder '{}': {}", label_, error.message());
}

}  // namespace wootz
