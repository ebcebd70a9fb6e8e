#include "formats/onnx/tensor_reader.hpp"

#include <algorithm>
#include <cstring>

#include "base/failure.hpp"
#include "base/unaligned.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/limits.hpp"

namespace wootz::onnx {
namespace {

// The fields of TensorProto that list elements.
enum ListField : uint8_t {
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  double_data = 10,
  uint64_data = 11
};

ListField list_field(ElementType type) {
  using enum ElementType;
  if (type == float32 || type == complex64) return float_data;
  if (type == float64 || type == complex128) return double_data;
  if (type == uint32 || type == uint64) return uint64_data;
  return type == int64 ? int64_data : int32_data;
}

void read_extents(Fields& fields, std::vector<int64_t>& shape) {
  fields.each_integer([&](int64_t extent) {
    require(shape.size() < limits::rank, "a tensor has more than {} axes", limits::rank);
    shape.push_back(extent);
  });
}

size_t element_count(const std::vector<int64_t>& shape) {
  int64_t nonempty = 1;
  for (const int64_t extent : shape) {
    require_intact(extent >= 0, "a tensor has the size {}", extent);
    require(extent <= limits::tensor_elements / nonempty, "a tensor has more than 2^48 elements");
    nonempty *= std::max<int64_t>(extent, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : nonempty;
}

size_t size_in_bytes(size_t elements, ElementType type) { return (elements * bit_size(type) + 7) / 8; }

Bytes zeroed(size_t size) {
  Bytes bytes = Bytes::allocate(size);
  std::memset(bytes.mutable_data(), 0, size);
  return bytes;
}

// Generated code takes a boolean to be 0 or 1.
Bytes normalized(Bytes bytes, ElementType type) {
  if (type != ElementType::boolean) return bytes;
  for (std::byte& flag : std::span(bytes.mutable_data(), bytes.size()))
    flag = static_cast<std::byte>(flag != std::byte{0});
  return bytes;
}

// An item is an element, or a byte of elements if they have 2 or 4 bits, or half of a complex number.
Bytes listed_elements(std::string_view message, ElementType type, size_t elements) {
  const ListField field = list_field(type);
  const bool is_real = field == float_data || field == double_data;
  const size_t bits = bit_size(type);
  const size_t item_bits = is_real ? (field == float_data ? 32 : 64) : (bits <= 4 ? 8 : bits);
  const size_t expected = (elements * bits + item_bits - 1) / item_bits;
  require_intact(expected <= message.size(), "it has too few elements for its shape");
  Bytes bytes = zeroed(size_in_bytes(elements, type));

  size_t count = 0;
  const auto advance = [&](size_t items) {
    require_intact(items <= expected - count, "it has too many elements for its shape");
    return std::exchange(count, count + items) * item_bits;
  };
  const auto append = [&](int64_t value) {
    const size_t bit = advance(1);
    std::byte* at = bytes.mutable_data() + bit / 8;
    if (type == ElementType::boolean) value = value != 0 ? 1 : 0;
    if (item_bits % 8 == 0) {
      std::memcpy(at, &value, item_bits / 8);
    } else {
      const int64_t shifted = (value & ((1 << item_bits) - 1)) << bit % 8;
      at[0] |= static_cast<std::byte>(shifted);
      if (shifted > UINT8_MAX) at[1] |= static_cast<std::byte>(shifted >> 8);
    }
  };
  for (Fields fields(message); fields.next();) {
    if (fields.number() != field) {
      fields.skip();
    } else if (is_real) {
      const std::string_view run = fields.fixed_width(item_bits / 8);
      std::memcpy(bytes.mutable_data() + advance(run.size() * 8 / item_bits) / 8, run.data(), run.size());
    } else {
      fields.each_integer(append);
    }
  }
  require_intact(count == expected, "it has too few elements for its shape");
  return bytes;
}

int64_t sparse_index(const TensorProto& indices, size_t i) {
  const std::byte* data = indices.bytes.data();
  if (indices.type == ElementType::int64) return load_unaligned<int64_t>(data + 8 * i);
  if (indices.type == ElementType::int32) return load_unaligned<int32_t>(data + 4 * i);
  if (indices.type == ElementType::int16) return load_unaligned<int16_t>(data + 2 * i);
  require_intact(indices.type == ElementType::int8, "a sparse tensor has indices of {}", indices.type);
  return load_unaligned<int8_t>(data + i);
}

// Each value has one index into the flattened tensor, or one for each axis.
void scatter_values(const TensorProto& values, const TensorProto& indices, const TensorProto& dense) {
  const size_t count = element_count(values.shape);
  if (count == 0) return;
  const std::vector<int64_t> flat = {static_cast<int64_t>(element_count(dense.shape))};
  const std::vector<int64_t>& extents = indices.shape.size() == 2 ? dense.shape : flat;
  require_intact(element_count(indices.shape) == count * extents.size(),
                 "the sparse tensor '{}' has indices that do not match its values", escaped(dense.name));
  const size_t width = bit_size(dense.type) / 8;
  for (size_t i = 0, next = 0; i < count; ++i) {
    size_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t index = sparse_index(indices, next++);
      require_intact(index >= 0 && index < extent, "a sparse tensor has the index {} for a size of {}", index,
                     extent);
      position = position * extent + index;
    }
    std::memcpy(dense.bytes.mutable_data() + position * width, values.bytes.data() + i * width, width);
  }
}

}  // namespace

struct TensorReader::Header {
  TensorProto tensor;
  std::string_view raw;
  bool is_external = false;
  std::map<std::string, std::string> external_data;
};

TensorProto TensorReader::dense(std::string_view message) {
  constexpr size_t most_external_entries = 16;  // ONNX defines five.
  Header header;
  TensorProto& tensor = header.tensor;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: read_extents(fields, tensor.shape); break;
      case 2: tensor.type = element_type_numbered(fields.integer()); break;
      case 3: fail("a tensor is stored in segments, which Wootz does not read");
      case 8: tensor.name = fields.bytes(); break;
      case 9: header.raw = fields.bytes(); break;
      case 13: fields.entry_into(header.external_data); break;
      case 14: header.is_external = fields.integer() != 0; break;
      default: fields.skip();
    }
    require_intact(header.external_data.size() <= most_external_entries, "a tensor has too many locations");
  }
  try {
    tensor.bytes = elements(header, message);
  } catch (const Failure& failure) {
    fail(failure.kind(), "the tensor '{}': {}", escaped(tensor.name), failure.what());
  } catch (const Error& error) {
    fail("the tensor '{}': {}", escaped(tensor.name), error.what());
  }
  return std::move(tensor);
}

Bytes TensorReader::elements(const Header& header, std::string_view message) {
  const ElementType type = header.tensor.type;
  const size_t count = element_count(header.tensor.shape);
  const size_t size = size_in_bytes(count, type);
  if (bit_size(type) == 0) return {};
  if (header.is_external) return external_elements(header, size);
  if (header.raw.empty()) return listed_elements(message, type, count);
  require_intact(header.raw.size() == size, "it has {} bytes, but its shape takes {}", header.raw.size(),
                 size);
  return normalized(aligned(header.raw, message, type), type);
}

Bytes TensorReader::external_elements(const Header& header, size_t size) {
  const ElementType type = header.tensor.type;
  const ExternalRange range = external_.locate(header.external_data, size);
  const auto [place, is_new] = external_tensors_.try_emplace({range, type == ElementType::boolean});
  if (is_new) place->second = normalized(external_.read(range), type);
  require_modest_growth();
  return place->second;
}

// Protobuf aligns nothing, and copies of the weights would double the memory. So the elements move back over
// the fields before them, which have been read.
Bytes TensorReader::aligned(std::string_view raw, std::string_view message, ElementType type) const {
  const size_t excess = reinterpret_cast<uintptr_t>(raw.data()) % std::clamp(bit_size(type) / 8, 1, 8);
  if (excess > static_cast<size_t>(raw.data() - message.data())) return Bytes::copy_of(raw);
  Bytes bytes = file_.slice(raw.data() - excess - file_.text().data(), raw.size());
  if (excess > 0) std::memmove(bytes.mutable_data(), raw.data(), raw.size());
  return bytes;
}

TensorProto TensorReader::sparse(std::string_view message) {
  std::optional<std::string_view> values_message;
  std::optional<std::string_view> indices_message;
  std::vector<int64_t> shape;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: fields.message_into(values_message); break;
      case 2: fields.message_into(indices_message); break;
      case 3: read_extents(fields, shape); break;
      default: fields.skip();
    }
  }
  const TensorProto values = dense(values_message.value_or(""));
  require(bit_size(values.type) >= 8, "the sparse tensor '{}' is of {}, which is not supported",
          escaped(values.name), values.type);
  const size_t size = size_in_bytes(element_count(shape), values.type);
  // Its values and indices may be shared with others, and are work all the same.
  const TensorProto indices = dense(indices_message.value_or(""));
  sparse_bytes_ += std::max({size, values.bytes.size(), indices.bytes.size()});
  require_modest_growth();
  TensorProto tensor = {values.name, values.type, std::move(shape), zeroed(size)};
  scatter_values(values, indices, tensor);
  return tensor;
}

void TensorReader::require_modest_growth() const {
  const size_t most = limits::onnx_growth_bytes + limits::onnx_growth_factor * file_.size();
  require(sparse_bytes_ + external_.overlap() <= most,
          "sparse tensors, or external ones that overlap, would take more than {} bytes; save the model with "
          "plain tensors",
          most);
}

}  // namespace wootz::onnx
