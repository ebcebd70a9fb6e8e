#include "base/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/failure.hpp"
#include "base/huge_page_faults.hpp"

namespace wootz {
namespace {

Failure::Kind kind_of(std::string_view action) {
  return action == "write" ? Failure::Kind::system : Failure::Kind::unreadable_file;
}

[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path) {
  const Failure::Kind kind = errno == ENOMEM ? Failure::Kind::out_of_memory : kind_of(action);
  const std::string reason = std::generic_category().message(errno);
  fail(kind, "cannot {} '{}': {}", action, escaped(path), reason);
}

void require_regular(const struct stat& status, std::string_view action, const std::string& path) {
  if (S_ISREG(status.st_mode)) return;
  fail(kind_of(action), "cannot {} '{}': it is {}", action, escaped(path),
       S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
}

bool same(const timespec& a, const timespec& b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; }

// Follows symbolic links, so that replacing a file does not cut a link to it.
std::string resolved(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : path;
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

std::string unused_name_beside(const std::string& path) {
  static std::atomic<unsigned> counter = 0;
  // The clock tells apart processes of different containers, whose numbers can be equal.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return fmt::format("{}.wootz-{}-{}-{:x}.partial", folder_of(path), getpid(), counter++, now);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string Descriptor::path() const { return fmt::format("/proc/self/fd/{}", number_); }

bool Descriptor::write(const void* data, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t written = ::write(number_, static_cast<const std::byte*>(data) + done, size - done);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) done += static_cast<size_t>(written);
  }
  return true;
}

// Without O_NONBLOCK, opening a pipe would wait for a writer.
ReadOnlyFile::ReadOnlyFile(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_ || fstat(file_.number(), &opened_) != 0) fail_with_errno("read", path_);
  require_regular(opened_, "read", path_);
}

void ReadOnlyFile::read(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(file_.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("read", path_);
    if (count == 0) fail_changed();
    offset += static_cast<uint64_t>(count);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

Bytes ReadOnlyFile::read(uint64_t offset, size_t size) const {
  Bytes bytes = Bytes::allocate(size);
  read(offset, {bytes.mutable_data(), size});
  return bytes;
}

Bytes ReadOnlyFile::read_start(size_t most) const { return read(0, std::min(most, size())); }

void ReadOnlyFile::require_unchanged() const {
  struct stat now = {};
  if (fstat(file_.number(), &now) != 0) fail_with_errno("read", path_);
  // A writer can put the time of modification back, as `cp -p` does, but not the time of status change. That
  // one also moves when the file gains or loses a name, which is harmless.
  const bool has_same_status = same(now.st_ctim, opened_.st_ctim) || now.st_nlink != opened_.st_nlink;
  if (now.st_size != opened_.st_size || !same(now.st_mtim, opened_.st_mtim) || !has_same_status)
    fail_changed();
}

void ReadOnlyFile::fail_changed() const {
  fail(Failure::Kind::unreadable_file,
       "'{}' changed while it was being read; try again when nothing is writing to it", escaped(path_));
}

// The page cache can back a mapping with huge pages only where address and file offset agree modulo their
// size.
Bytes ReadOnlyFile::map() const {
  if (size() == 0) return {};
  const size_t slack = size() >= huge_page_bytes ? huge_page_bytes : 0;
  void* range = mmap(nullptr, size() + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) fail_with_errno("map", path_);
  std::shared_ptr<void> owner(range, [length = size() + slack](void* start) { munmap(start, length); });

  const size_t padding = slack > 0 ? -reinterpret_cast<uintptr_t>(range) % slack : 0;
  void* data = mmap(static_cast<std::byte*>(range) + padding, size(), PROT_READ, MAP_SHARED | MAP_FIXED,
                    file_.number(), 0);
  if (data == MAP_FAILED) fail_with_errno("map", path_);
  if (slack > 0) madvise(data, size(), MADV_HUGEPAGE);  // Only advice, so a refusal is harmless.
  return {std::move(owner), data, size()};
}

Bytes read_file(const std::string& path) {
  const ReadOnlyFile file(path);
  Bytes bytes = file.read(0, file.size());
  file.require_unchanged();
  return bytes;
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  require(!path_.empty(), "cannot write a file with an empty name");
  struct stat existing = {};
  const bool replaces = stat(path_.c_str(), &existing) == 0;
  if (replaces) {
    require_regular(existing, "write", path_);
    path_ = resolved(path_);
  } else if (errno != ENOENT) {
    fail_with_errno("write", path_);
  }

  // A file without a name vanishes even when the process is killed. Naming it later takes /proc.
  if (access("/proc/self/fd", F_OK) == 0) {
    file_ = Descriptor(open(folder_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (!file_) {
    try {
      temporary_path_ = folder_.emplace(folder_of(path_), partial_folder_prefix).path() + "/file";
    } catch (const std::system_error& error) {
      errno = error.code().value();
      fail_with_errno("write", path_);
    }
    file_ = Descriptor(open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (!file_) fail_with_errno("write", path_);
  if (replaces) fchmod(file_.number(), existing.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

// A large write that is slow has waited for new pages of the page cache. The file then gives up those that
// the disk already has, so that its next writes reuse them.
void AtomicFile::write(const void* data, size_t size) {
  const auto huge_pages = static_cast<int64_t>(size / huge_page_bytes);
  const auto start = huge_pages > 0 ? thread_time() : std::chrono::nanoseconds();
  if (!file_.write(data, size)) fail_with_errno("write", path_);
  if (huge_pages == 0 || thread_time() - start < huge_pages * slow_huge_page) return;
  const off_t earlier = lseek(file_.number(), 0, SEEK_CUR) - static_cast<off_t>(size);
  if (earlier > 0) posix_fadvise(file_.number(), 0, earlier, POSIX_FADV_DONTNEED);  // Only advice.
}

void AtomicFile::rewrite_start(std::string_view text) {
  if (lseek(file_.number(), 0, SEEK_SET) != 0) fail_with_errno("write", path_);
  write(text);
}

void AtomicFile::start_writeback() const {
  sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE);  // Only advice, so a refusal is harmless.
}

void AtomicFile::commit() {
  if (temporary_path_.empty()) {
    const auto link_as = [&](const std::string& name) {
      return linkat(AT_FDCWD, file_.path().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(path_)) return;
    // A link cannot replace a file, so it takes a passing name first.
    temporary_path_ = unused_name_beside(path_);
    if (!link_as(temporary_path_)) fail_with_errno("write", path_);
  }
  // Network file systems report a failed write only on close.
  if (close(file_.release()) != 0 || std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    fail_with_errno("write", path_);
  }
  temporary_path_.clear();
  folder_.reset();
}

void AtomicFile::commit_durably() {
  // EINVAL means that the file system has no such thing.
  if (fsync(file_.number()) != 0 && errno != EINVAL) fail_with_errno("write", path_);
  commit();
  // The new file is in place by now, so a failure to record its name is not one to save.
  const Descriptor folder(open(folder_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) fsync(folder.number());
}

void write_file(const std::string& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace wootz
