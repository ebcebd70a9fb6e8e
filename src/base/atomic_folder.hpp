#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/temporary_folder.hpp"

namespace wootz {

// A folder that appears under its name only when it is complete. Without commit(), nothing is left behind.
class AtomicFolder {
 public:
  // Refuses a path that holds anything, since people edit what they are given. Creates nothing yet.
  explicit AtomicFolder(const std::string& path);

  std::string name() const { return path_.filename(); }
  // Where to write a file of the folder. Makes the folders above it.
  std::string place_for(const std::string& relative_path);
  void commit();

 private:
  void check(const std::error_code& error) const;

  std::string label_;  // What errors call it.
  std::filesystem::path path_;
  std::optional<TemporaryFolder> workspace_;  // Beside it, from the first file on.
  std::filesystem::path staged_;              // In the workspace.
};

}  // namespace wootz
