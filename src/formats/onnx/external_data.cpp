#include "formats/onnx/external_data.hpp"

#include <algorithm>
#include <charconv>

#include "base/failure.hpp"
#include "formats/onnx/fields.hpp"

namespace wootz::onnx {
namespace {

namespace fs = std::filesystem;

uint64_t byte_count(const std::map<std::string, std::string>& entries, const std::string& key) {
  const auto found = entries.find(key);
  if (found == entries.end()) return 0;
  const std::string& text = found->second;
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require_intact(error == std::errc() && end == text.data() + text.size(),
                 "the {} of its external data is '{}'", key, escaped(text));
  return count;
}

bool is_within(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

const std::string& ExternalData::resolve(const std::string& location) {
  if (const auto known = resolved_.find(location); known != resolved_.end()) return known->second;
  const std::string name = escaped(location);
  if (!model_path_) fail("its data is in the file '{}', so give the model's path and not its bytes", name);
  const fs::path relative = location;
  require(relative.is_relative() && std::ranges::count(relative, fs::path("..")) == 0 &&
              location.find('\0') == std::string::npos,
          "its data is in '{}', and Wootz reads external data only from inside the model's folder; save the "
          "model with its data beside it",
          name);

  std::error_code error;
  const fs::path folder = fs::absolute(*model_path_, error).parent_path();
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) {
    fail(Failure::Kind::unreadable_file,
         "its data is in the file '{}', which is missing ({}); copy or download it into the model's folder",
         name, error.message());
  }
  // In the Hugging Face cache, the model and its data are both links into one other folder.
  require(is_within(file, fs::canonical(folder, error)) ||
              file.parent_path() == fs::canonical(*model_path_, error).parent_path(),
          "its data is in '{}', a link that leads out of the model's folder; put the file itself there",
          name);
  require(!open(file).read_start(32).text().starts_with("version https://git-lfs"),
          "its data is in '{}', which is a Git LFS pointer; run 'git lfs pull', or download the file itself",
          name);
  return resolved_[location] = file;
}

const ReadOnlyFile& ExternalData::open(const std::string& path) {
  return file_ && file_->path() == path ? *file_ : file_.emplace(path);
}

ExternalRange ExternalData::locate(const std::map<std::string, std::string>& entries, uint64_t size) {
  const auto location = entries.find("location");
  require_intact(location != entries.end() && !location->second.empty(), "its external data has no location");
  const uint64_t offset = byte_count(entries, "offset");
  const uint64_t length = byte_count(entries, "length");
  require_intact(length == 0 || length == size, "its external data has {} bytes, but its shape takes {}",
                 length, size);
  const ReadOnlyFile& file = open(resolve(location->second));
  require(offset <= file.size() && size <= file.size() - offset,
          "its data is in '{}', which is truncated: it has {} bytes, and the tensor takes {} from byte {}; "
          "download or save it again",
          escaped(location->second), file.size(), size, offset);
  return {file.path(), offset, size};
}

Bytes ExternalData::read(const ExternalRange& range) {
  const ReadOnlyFile& file = open(range.file);
  uint64_t& unread = unread_.emplace(range.file, file.size()).first->second;
  const uint64_t fresh = std::min(unread, range.size);
  unread -= fresh;
  overlap_ += range.size - fresh;
  Bytes bytes = file.read(range.offset, range.size);
  file.require_unchanged();
  return bytes;
}

}  // namespace wootz::onnx
