#pragma once

#include <bit>
#include <map>
#include <optional>
#include <protozero/pbf_reader.hpp>

#include "base/error.hpp"

namespace wootz::onnx {

static_assert(std::endian::native == std::endian::little, "tensors are used in the byte order of the file");

template <class... Args>
void require_intact(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) fail("the file is damaged: {}", fmt::vformat(format, fmt::make_format_args(arguments...)));
}

// The fields of a protobuf message. Protozero only asserts that a field has the wire type that it is read as,
// so this checks. Other damage throws protozero::exception.
class Fields {
 public:
  using Wire = protozero::pbf_wire_type;

  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  // The current field must have been read or skipped.
  bool next() { return reader_.next(); }
  uint32_t number() const { return reader_.tag(); }
  Wire wire() const { return reader_.wire_type(); }
  void skip() { reader_.skip(); }

  int64_t integer() { return as(Wire::varint).get_int64(); }
  float real() { return as(Wire::fixed32).get_float(); }
  std::string_view bytes() {
    const protozero::data_view view = as(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  // Protobuf would merge two messages in one field, which no writer of ONNX relies on.
  void message_into(std::optional<std::string_view>& message) {
    require_intact(!message, "it has a field twice that may come only once");
    message = bytes();
  }

  // These two take a repeated field, packed or not.
  void each_integer(const auto& take) {
    if (wire() != Wire::length_delimited) return take(integer());
    for (const int64_t value : reader_.get_packed_int64()) take(value);
  }
  // The bytes of its floats or doubles.
  std::string_view fixed_width(size_t width) {
    if (wire() == Wire::length_delimited) {
      const std::string_view packed = bytes();
      require_intact(packed.size() % width == 0, "a list of floats ends within a number");
      return packed;
    }
    const char* start = as(width == sizeof(float) ? Wire::fixed32 : Wire::fixed64).data().data();
    skip();
    return {start, width};
  }

  // Takes a StringStringEntryProto.
  void entry_into(std::map<std::string, std::string>& entries) {
    std::string_view key;
    std::string_view value;
    for (Fields entry(bytes()); entry.next();) {
      switch (entry.number()) {
        case 1: key = entry.bytes(); break;
        case 2: value = entry.bytes(); break;
        default: entry.skip();
      }
    }
    entries.insert_or_assign(std::string(key), value);
  }

 private:
  protozero::pbf_reader& as(Wire expected) {
    require_intact(wire() == expected, "a field has the wrong wire type");
    return reader_;
  }

  protozero::pbf_reader reader_;
};

}  // namespace wootz::onnx
