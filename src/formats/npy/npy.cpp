#include "formats/npy/npy.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <deque>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/tensor_view.hpp"
#include "formats/npy/conversion.hpp"

namespace wootz::npy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

// In the order of DType.
constexpr std::string_view type_codes[] = {"b1", "u1", "i1", "i2", "i4", "i8", "f2", "V2", "f4", "f8"};
static_assert(std::size(type_codes) == std::size(all_dtypes));

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    std::set<std::string_view> keys;
    list("{", "}", [&] {
      const std::string_view key = string();
      expect(keys.insert(key).second && take(":"));
      if (key == "descr") {
        require(!take("["), "it holds records; save one plain array");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortran_order = take("True");
        expect(header.fortran_order || take("False"));
      } else {
        expect(key == "shape");
        header.shape = shape();
      }
    });
    expect(keys.size() == 3);
    return header;
  }

 private:
  static void expect(bool condition) { require(condition, "its header is malformed"); }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  template <class Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    expect(take(open));
    while (!take(close)) {
      item();
      if (!take(",")) return expect(take(close));
    }
  }

  std::string_view string() {
    const char quote = take("'") ? '\'' : '"';
    expect(quote == '\'' || take("\""));
    const size_t length = rest_.find(quote);
    expect(length != std::string_view::npos);
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  std::vector<int64_t> shape() {
    std::vector<int64_t> extents;
    list("(", ")", [&] {
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      expect(error == std::errc() && extent >= 0);
      require(extents.size() < limits::rank, "a tensor can have at most {} axes", limits::rank);
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2 wrote it after long integers.
      extents.push_back(extent);
    });
    return extents;
  }

  std::string_view rest_;
};

std::string_view take_bytes(std::string_view& rest, size_t count) {
  require(count <= rest.size(), "it ends within its header");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

// Leaves the elements in `rest`.
Header take_header(std::string_view& rest) {
  require(rest.starts_with(magic), "it is not a .npy file; make one with numpy.save");
  const int version = static_cast<unsigned char>(take_bytes(rest, magic.size() + 2)[magic.size()]);
  require(version >= 1 && version <= 3, "it has .npy version {}, and Wootz reads 1 to 3", version);
  const std::string_view length_field = take_bytes(rest, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return HeaderParser(take_bytes(rest, length)).parse();
}

// uint16 to uint64, which Wootz lacks.
bool is_wide_unsigned(std::string_view descr) {
  return descr.ends_with("u2") || descr.ends_with("u4") || descr.ends_with("u8");
}

// For those, the signed dtype of that width.
DType parse_descr(std::string_view descr) {
  std::string code(descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0, 32));
  if (code.size() == 2 && is_wide_unsigned(code)) code[0] = 'i';
  const auto* found = std::ranges::find(type_codes, code);
  require(found != std::end(type_codes),
          "its dtype is '{}', and Wootz takes bool, integers, and float16 to float64",
          escaped(descr.substr(0, 32)));
  return all_dtypes[found - type_codes];
}

void swap_byte_order(const Array& array) {
  const int64_t size = byte_size(array.dtype);
  std::byte* element = array.bytes.mutable_data();
  for (int64_t i = 0; i < array.element_count(); ++i, element += size) std::reverse(element, element + size);
}

// Unsigned integers that were read as signed ones, as int64.
Array from_unsigned(const Array& array) {
  Array wide = converted(array, DType::i64);
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * byte_size(array.dtype));
  const std::span<uint64_t> values = wide.mutable_elements<uint64_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] &= mask;
    if (values[i] > INT64_MAX)
      fail("its value {} at {} does not fit int64; clip the array", values[i], place_text(array.shape, i));
  }
  return wide;
}

}  // namespace

std::vector<int64_t> column_major_strides(const Array& array) {
  std::vector<int64_t> strides(array.shape.size(), 1);
  if (array.element_count() == 0) return strides;  // The products could overflow.
  for (size_t axis = 1; axis < strides.size(); ++axis)
    strides[axis] = strides[axis - 1] * array.shape[axis - 1];
  return strides;
}

NpyArray parse_npy(const Bytes& file) {
  std::string_view elements = file.text();
  const auto [descr, fortran_order, shape] = take_header(elements);
  TensorView view = {parse_descr(descr), const_cast<char*>(elements.data()), shape};
  require(dense_bytes(view) == elements.size(), "its shape needs {} bytes of data, but it has {}",
          dense_bytes(view), elements.size());

  Array array = Array::allocate(view.dtype, shape);
  const std::vector<int64_t> strides = fortran_order ? column_major_strides(array) : std::vector<int64_t>();
  view.strides = strides;
  copy_to_dense(view, array.bytes.mutable_data());
  if (descr.starts_with('>')) swap_byte_order(array);
  if (array.dtype == DType::boolean) {
    for (uint8_t& truth : array.mutable_elements<uint8_t>()) truth = truth != 0 ? 1 : 0;
  }
  return {is_wide_unsigned(descr) ? from_unsigned(array) : array, fortran_order};
}

void write_npy(const Array& array, AtomicFile& file) {
  if (array.dtype == DType::bf16) return write_npy(converted(array, DType::f32), file);
  require(array.shape.size() <= limits::rank, "a .npy file cannot hold {} axes", array.shape.size());

  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': (",
                  byte_size(array.dtype) == 1 ? '|' : '<', type_codes[static_cast<size_t>(array.dtype)]);
  for (const int64_t extent : array.shape) header += fmt::format("{},", extent);
  header += ")}";

  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr size_t before_header = magic.size() + 4;
  header.append(63 - (before_header + header.size()) % 64, ' ') += '\n';
  const uint8_t version_and_length[] = {1, 0, static_cast<uint8_t>(header.size()),
                                        static_cast<uint8_t>(header.size() >> 8)};
  file.write(magic);
  file.write(version_and_length, sizeof version_and_length);
  file.write(header);
  file.write(array.bytes.text());
}

void write_files(const std::vector<Array>& arrays, const std::vector<std::string>& paths) {
  invariant(arrays.size() == paths.size(), "each array has a path");
  std::deque<AtomicFile> files;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::filesystem::path folder = std::filesystem::path(paths[i]).parent_path();
    std::error_code error;
    if (!folder.empty()) std::filesystem::create_directories(folder, error);
    require(!error, "cannot create the folder '{}': {}", escaped(folder.native()), error.message());
    write_npy(arrays[i], files.emplace_back(paths[i]));
  }
  for (AtomicFile& file : files) file.commit();
}

}  // namespace wootz::npy
