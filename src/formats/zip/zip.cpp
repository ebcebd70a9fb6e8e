#include "formats/zip/zip.hpp"

#include <libdeflate.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/own_pages.hpp"
#include "base/text_map.hpp"

namespace wootz::zip {

// libzip has no call that says where a member's data starts. So it reads the file through this source, which
// remembers the place of the last read.
struct Archive::Reader {
  using Member = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

  Bytes memory;
  std::shared_ptr<const ReadOnlyFile> file;  // Or else it is all in `memory`.
  size_t position = 0;
  size_t last_read_start = 0;
  zip_error_t error{};
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive{nullptr, zip_discard};
  TextMap<zip_uint64_t> indices;

  size_t size() const { return file ? file->size() : memory.size(); }

  // A file that is being written looks damaged, so this comes before any such verdict.
  void require_unchanged() const {
    if (file) file->require_unchanged();
  }

  void require_intact(bool is_intact, const std::string& name) const {
    require_unchanged();
    require(is_intact, "the archive is damaged: {} fails its checksum; copy or save it again", escaped(name));
  }

  // No exception may pass through libzip.
  bool copy(size_t offset, std::span<std::byte> bytes) const noexcept try {
    if (file) {
      file->read(offset, bytes);
    } else {
      std::memcpy(bytes.data(), memory.data() + offset, bytes.size());
    }
    return true;
  } catch (...) {
    return false;
  }

  // A member of a file gets memory of its own, so that each weight can be freed once it is packed.
  Bytes stored_member(size_t start, const zip_stat_t& status, const std::string& name) const {
    Bytes bytes = file ? allocate_own_pages(status.size) : memory.slice(start, status.size);
    uint32_t crc = 0;
    for (size_t done = 0; done < bytes.size();
         done += huge_page_bytes) {  // While each piece is in the cache.
      const std::span piece(bytes.mutable_data() + done, std::min(huge_page_bytes, bytes.size() - done));
      if (file) file->read(start + done, piece);
      crc = libdeflate_crc32(crc, piece.data(), piece.size());  // libzip's own is several times slower.
    }
    require_intact(crc == status.crc, name);
    return bytes;
  }

  zip_int64_t serve(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_OPEN: position = 0; return 0;
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position);
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error, data, length);
      case ZIP_SOURCE_READ: {
        const size_t count = std::min<size_t>(length, size() - position);
        if (!copy(position, {static_cast<std::byte*>(data), count})) {
          zip_error_set(&error, ZIP_ER_READ, EIO);
          return -1;
        }
        last_read_start = position;
        position += count;
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t target = zip_source_seek_compute_offset(position, size(), data, length, &error);
        if (target < 0) return -1;
        position = static_cast<size_t>(target);
        return 0;
      }
      case ZIP_SOURCE_STAT: {
        auto* status = static_cast<zip_stat_t*>(data);
        zip_stat_init(status);
        status->size = size();
        status->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      default: return 0;
    }
  }

  void read_directory() {
    const zip_int64_t count = zip_get_num_entries(archive.get(), 0);
    for (zip_int64_t i = 0; i < count; ++i) {
      const char* written = zip_get_name(archive.get(), i, 0);
      if (written == nullptr) continue;
      std::string name = written;
      std::ranges::replace(name, '\\', '/');
      // Readers differ in which of the two they take.
      require(indices.emplace(name, i).second || name.ends_with('/'),
              "the archive has two members named {}; save it again", escaped(name));
    }
  }

  zip_stat_t status_of(const std::string& name) const {
    const auto found = indices.find(name);
    zip_stat_t status = {};
    require(found != indices.end() && zip_stat_index(archive.get(), found->second, 0, &status) == 0,
            "the archive is damaged: it has no member {}; save it again", escaped(name));
    return status;
  }

  Member open(const std::string& name) const {
    Member member(zip_fopen_index(archive.get(), status_of(name).index, 0), zip_fclose);
    if (!member) require_unchanged();
    if (!member) fail("cannot read {} in the archive: {}", escaped(name), zip_strerror(archive.get()));
    return member;
  }
};

Archive::Archive(Source source) : reader_(std::make_unique<Reader>()) {
  if (auto* memory = std::get_if<Bytes>(&source)) {
    reader_->memory = std::move(*memory);
  } else {
    reader_->file = std::get<std::shared_ptr<const ReadOnlyFile>>(source);
  }
  reader_->require_unchanged();
  require((reader_->file ? reader_->file->read_start(2) : reader_->memory).text().starts_with("PK"),
          "this is not a .pt2 file, which is a zip archive from torch.export.save");
  const auto serve = [](void* reader, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    return static_cast<Reader*>(reader)->serve(data, length, command);
  };
  zip_source_t* served = zip_source_function_create(serve, reader_.get(), nullptr);
  require(served != nullptr, "out of memory while opening the archive");
  reader_->archive.reset(zip_open_from_source(served, ZIP_RDONLY, nullptr));
  if (!reader_->archive) {
    zip_source_free(served);
    reader_->require_unchanged();
    fail("the archive is truncated or damaged: its zip directory cannot be read; copy or save it again");
  }
  reader_->read_directory();
}

Archive::~Archive() = default;

std::vector<std::string> Archive::names() const {
  std::vector<std::string> names;
  for (const auto& [name, index] : reader_->indices) names.push_back(name);
  return names;
}

bool Archive::contains(const std::string& name) const { return reader_->indices.contains(name); }

size_t Archive::size(const std::string& name) const { return reader_->status_of(name).size; }

Bytes Archive::read(const std::string& name) const {
  constexpr size_t best_deflate_ratio = 1032;
  const size_t size = reader_->status_of(name).size;
  require(size / best_deflate_ratio <= reader_->size(),
          "the archive is damaged: {} claims {} bytes; save it again", escaped(name), size);
  Bytes bytes = Bytes::allocate(size);
  const Reader::Member member = reader_->open(name);
  char beyond = 0;
  // The CRC is checked by the read that finds the end.
  const bool whole = zip_fread(member.get(), bytes.mutable_data(), size) == static_cast<zip_int64_t>(size) &&
                     zip_fread(member.get(), &beyond, 1) == 0;
  reader_->require_intact(whole, name);
  return bytes;
}

std::function<Bytes()> Archive::locate(const std::string& name) const {
  const zip_stat_t status = reader_->status_of(name);
  char first = 0;
  if (status.comp_method == ZIP_CM_STORE && status.size == status.comp_size &&
      zip_fread(reader_->open(name).get(), &first, 1) == 1) {
    const size_t start = reader_->last_read_start;
    const bool located = reader_->position == start + 1 && status.size <= reader_->size() - start;
    const bool aligned =
        reader_->file || reinterpret_cast<uintptr_t>(reader_->memory.data() + start) % alignof(int64_t) == 0;
    if (located && aligned) return [=, this] { return reader_->stored_member(start, status, name); };
  }
  return [bytes = read(name)] { return bytes; };
}

}  // namespace wootz::zip
