#include "runtime/package/layout.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/failure.hpp"
#include "base/zero_pages.hpp"
#include "package_generated.h"
#include "runtime/cpu/parallel.hpp"
#include "runtime/package/header.hpp"
#include "runtime/package/package.hpp"
#include "runtime/package/stored_list.hpp"

namespace wootz::runtime {
namespace {

void expect(bool condition, std::string_view otherwise) {
  if (!condition) fail_damaged(otherwise);
}

[[noreturn]] void refuse_newer(std::string_view need) {
  fail(
      Failure::Kind::newer_package,
      "the package needs {}, which only a later Wootz has; upgrade, or compile the model again with this one",
      need);
}

PackageHeader read_header(const Bytes& start, uint64_t file_bytes) {
  if (!is_package(start)) fail(Failure::Kind::damaged_package, "this is not a Wootz package");
  expect(start.size() == sizeof(PackageHeader), "it ends within its header");
  const PackageHeader ours;
  PackageHeader header;
  std::memcpy(&header, start.data(), sizeof header);

  expect(header.format_version != 0, "it has no version");
  if (header.format_version > ours.format_version)
    refuse_newer(fmt::format("format {}", header.format_version));
  expect(header.file_bytes == file_bytes,
         fmt::format("it has {} bytes, not {}", file_bytes, header.file_bytes));
  expect(header.metadata_bytes < FLATBUFFERS_MAX_BUFFER_SIZE && header.segments_offset() <= file_bytes,
         "its metadata does not fit in it");
  return header;
}

void verify_metadata(const Bytes& metadata, const PackageHeader& header) {
  expect(hash128(metadata.text()) == header.metadata_checksum, "its metadata fails its checksum");

  constexpr flatbuffers::uoffset_t max_depth = 8;
  // Each table takes at least four bytes, so only a buffer whose tables share children can have more.
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(metadata.size() / 4);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(metadata.data()), metadata.size(),
                                 max_depth, max_tables);
  expect(stored::VerifyProgramBuffer(verifier), "its metadata is malformed");
}

std::string owner_of(uint32_t segment, const stored::Program& program) {
  for (const stored::State* state : *program.states()) {
    if (state->segment() == segment)
      return fmt::format("the state '{}'", escaped(state->name()->string_view()));
  }
  for (const stored::Attachment* attachment : *program.attachments()) {
    if (attachment->segment() == segment)
      return fmt::format("the attachment '{}'", escaped(attachment->name()->string_view()));
  }
  for (uint32_t i = 0; i < program.weights()->size(); ++i) {
    if (program.weights()->Get(i) == segment) return fmt::format("weight {}", i);
  }
  for (const stored::Code* code : *program.code()) {
    if (code->segment() == segment) return "its code";
  }
  return fmt::format("segment {}", segment);
}

}  // namespace

void fail_damaged(std::string_view fault) {
  fail(Failure::Kind::damaged_package, "the package is damaged ({}); copy or compile it again", fault);
}

bool is_package(const Bytes& file) {
  const PackageHeader ours;
  return file.text().starts_with({ours.magic.data(), ours.magic.size()});
}

PackageLayout::PackageLayout(uint64_t file_bytes, const Read& read) {
  const PackageHeader header = read_header(read(0, std::min(sizeof(PackageHeader), file_bytes)), file_bytes);
  metadata_ = read(sizeof header, header.metadata_bytes);
  verify_metadata(metadata_, header);
  for (const flatbuffers::String* feature : *program().features()) {
    if (std::ranges::count(known_features, feature->string_view()) == 0)
      refuse_newer(fmt::format("the feature '{}'", escaped(feature->string_view())));
  }

  const uint64_t area_bytes = file_bytes - header.segments_offset();
  uint64_t end = 0;
  for (const stored::Segment* segment : checked_list(program().segments())) {
    expect(end <= segment->offset() && segment->offset() <= area_bytes &&
               segment->size() <= area_bytes - segment->offset() && segment->offset() % cache_line_bytes == 0,
           "a segment is out of place");
    end = segment->offset() + segment->size();
    segments_.push_back({header.segments_offset() + segment->offset(),
                         segment->size(),
                         {segment->checksum_high(), segment->checksum_low()}});
  }
}

const stored::Program& PackageLayout::program() const { return *stored::GetProgram(metadata_.data()); }

const PackageLayout::Segment& PackageLayout::segment(uint32_t index) const {
  expect(index < segments_.size(), "a segment is missing");
  return segments_[index];
}

uint64_t PackageLayout::metadata_end() const { return sizeof(PackageHeader) + metadata_.size(); }

void PackageLayout::verify_segment(uint32_t index, const Bytes& bytes) const {
  if (hash128(bytes.text()) != segment(index).checksum)
    fail_damaged(owner_of(index, program()) + " fails its checksum");
}

// Each task brings in one piece of the file. The task that completes a segment hashes it, while most of it is
// still in the cache.
void PackageLayout::verify(const Bytes& file, const Fill& fill) const {
  const auto first_piece = [](const Segment& segment) { return segment.offset / read_task_bytes; };
  const auto last_piece = [](const Segment& segment) { return segment.end() / read_task_bytes; };
  std::vector<std::atomic<uint64_t>> pieces_done(segments_.size());

  for_each_task(static_cast<int64_t>(file.size() / read_task_bytes) + 1, [&](uint64_t piece) {
    const uint64_t start = std::max(piece * read_task_bytes, metadata_end());
    const uint64_t end = std::min((piece + 1) * read_task_bytes, file.size());
    if (fill && start < end) fill(start, end - start);

    const auto first = std::ranges::lower_bound(segments_, piece, {}, last_piece);
    for (auto it = first; it != segments_.end() && first_piece(*it) <= piece; ++it) {
      const auto index = static_cast<uint32_t>(it - segments_.begin());
      if (++pieces_done[index] == last_piece(*it) - first_piece(*it) + 1)
        verify_segment(index, file.slice(it->offset, it->size));
    }
  });
  verify_padding(file);
}

void PackageLayout::verify_padding(const Bytes& file) const {
  uint64_t start = metadata_end();
  const auto expect_zeros_until = [&](uint64_t end) {
    expect(is_zero(file.slice(start, end - start)), "its padding is not zero");
  };
  for (const Segment& segment : segments_) {
    expect_zeros_until(segment.offset);
    start = segment.end();
  }
  expect_zeros_until(file.size());
}

}  // namespace wootz::runtime
