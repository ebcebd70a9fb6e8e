#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/hash.hpp"
#include "base/temporary_folder.hpp"

namespace wootz::toolchain {

// Files found by a hash of what they were made from. Any number of threads and processes can share a folder.
class DiskCache {
 public:
  static constexpr uint64_t default_limit_bytes = uint64_t{256} << 20;

  // Keeps its files in a private folder under `root`. If that is empty: under WOOTZ_CACHE_DIR, or else the
  // user's cache folder. A folder that was asked for must be usable; if the user's is not, nothing is cached.
  explicit DiskCache(std::string root, uint64_t limit_bytes = default_limit_bytes);

  // A damaged entry counts as missing.
  std::optional<Bytes> find(const Hash128& key) const;
  // Does nothing if the entry cannot be written, since the caller has what it needs.
  void insert(const Hash128& key, std::string_view content) const;
  // Removes the entries that were used longest ago until the rest fit the limit. It reads the whole folder,
  // so it acts at most once a minute.
  void trim() const;
  // Removes the workspaces of processes that were killed.
  void remove_abandoned_workspaces() const;

  // Empty if nothing is cached.
  const std::string& folder() const { return folder_; }

 private:
  std::string path_of(const Hash128& key) const { return folder_ + "/" + to_string(key); }

  std::string folder_;
  uint64_t limit_bytes_;
};

// A private folder for the files of one build, removed with them. It lies in the cache if it can.
class Workspace {
 public:
  explicit Workspace(const DiskCache& cache);

  const std::string& folder() const { return folder_.path(); }
  void write(std::string_view name, std::string_view content) const;
  // Empty if there is no such file.
  Bytes read(std::string_view name) const;

 private:
  TemporaryFolder folder_;
};

}  // namespace wootz::toolchain
