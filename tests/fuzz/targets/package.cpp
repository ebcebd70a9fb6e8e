// The input is the metadata of a package. Its segments are all zero, and every checksum is made to fit. No
// code is loaded.

#include "runtime/package/package.hpp"

#include <cstring>

#include "fuzz/target.hpp"
#include "package_generated.h"
#include "runtime/package/header.hpp"

namespace wootz::fuzz {
namespace {

constexpr size_t segment_area_bytes = 1 << 18;

void fit_checksums(const Bytes& metadata, const Bytes& area) {
  using runtime::stored::Segment;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(metadata.data()), metadata.size());
  if (!runtime::stored::VerifyProgramBuffer(verifier)) return;
  const auto& list = *runtime::stored::GetProgram(metadata.data())->segments();
  // Through copies, since the list may be misaligned or overlap its own length.
  auto* at = const_cast<uint8_t*>(list.Data());
  for (size_t left = list.size(); left > 0; --left, at += sizeof(Segment)) {
    Segment segment;
    std::memcpy(&segment, at, sizeof segment);
    const Hash128 hash = hash128(area.text().substr(0, segment.size()));
    segment = {segment.offset(), segment.size(), hash.high, hash.low};
    std::memcpy(at, &segment, sizeof segment);
  }
}

}  // namespace

void read_input(const Bytes& input) {
  runtime::PackageHeader header = {.metadata_bytes = input.size()};
  header.file_bytes = header.segments_offset() + segment_area_bytes;
  const Bytes file = Bytes::allocate(header.file_bytes);
  std::memset(file.mutable_data(), 0, file.size());

  const Bytes metadata = file.slice(sizeof header, input.size());
  input.text().copy(reinterpret_cast<char*>(metadata.mutable_data()), input.size());
  fit_checksums(metadata, file.slice(header.segments_offset(), segment_area_bytes));
  header.metadata_checksum = hash128(metadata.text());
  std::memcpy(file.mutable_data(), &header, sizeof header);
  runtime::read_package(file);
}

}  // namespace wootz::fuzz
