#pragma once

#include <string>
#include <system_error>

namespace wootz {

// A private folder that is removed with all that it holds. If its process is killed first, the next one that
// is made with the same parent and prefix removes it.
class TemporaryFolder {
 public:
  // Its name is the prefix and six more characters. Throws std::system_error.
  TemporaryFolder(const std::string& parent, std::string_view prefix);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

  // Removes this user's folders of that prefix whose processes have ended.
  static void remove_abandoned(const std::string& parent, std::string_view prefix);

 private:
  std::string path_;
  int lock_ = -1;  // A descriptor.
};

// For the files of one compile.
inline constexpr std::string_view build_folder_prefix = "wootz-build-";
// For output that is not complete, beside where it will be.
inline constexpr std::string_view partial_folder_prefix = ".wootz-partial-";

}  // namespace wootz
