// The owner of a folder keeps a file in it locked. The system drops the lock however the process ends, and
// unlike a process's number it means the same in every container and on every host that shares the folder.

#include "base/temporary_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/file.hpp"

namespace wootz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unique_part = "XXXXXX";
constexpr const char* lock_name = "/.lock";
// A folder has no lock in its first moments, nor ever on a file system without locks.
constexpr time_t seconds_without_lock = time_t{24} * 60 * 60;

// The file takes its name once it is locked, so nobody else can lock it first.
Descriptor lock(const std::string& folder) {
  const std::string unnamed = folder + lock_name + "-new";
  Descriptor file(open(unnamed.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file && flock(file.number(), LOCK_EX | LOCK_NB) == 0)
    std::rename(unnamed.c_str(), (folder + lock_name).c_str());
  return file;
}

void remove_if_abandoned(const std::string& folder) {
  struct stat status = {};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return;
  const Descriptor file(open((folder + lock_name).c_str(), O_RDWR | O_CLOEXEC));
  const bool is_abandoned =
      file ? flock(file.number(), LOCK_EX | LOCK_NB) == 0
           : errno == ENOENT && std::time(nullptr) - status.st_mtime > seconds_without_lock;
  std::error_code ignored;
  if (is_abandoned) fs::remove_all(folder, ignored);
}

}  // namespace

TemporaryFolder::TemporaryFolder(const std::string& parent, std::string_view prefix)
    : path_((fs::path(parent) / prefix).concat(unique_part)) {
  remove_abandoned(parent, prefix);
  if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  lock_ = lock(path_).release();
}

TemporaryFolder::~TemporaryFolder() {
  // NFS cannot remove a folder that holds an open file.
  close(lock_);
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void TemporaryFolder::remove_abandoned(const std::string& parent, std::string_view prefix) {
  // With two links a folder holds no folders, which saves listing a large cache.
  if (struct stat status = {}; stat(parent.c_str(), &status) != 0 || status.st_nlink == 2) return;
  std::error_code ignored;
  for (fs::directory_iterator entry(parent, ignored), end; entry != end; entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(prefix) && name.size() == prefix.size() + unique_part.size())
      remove_if_abandoned(entry->path());
  }
}

}  // namespace wootz
