#include "frontends/llm/weights.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "compiler/ir/op.hpp"
#include "frontends/llm/quantization.hpp"
#include "frontends/llm/quantizer.hpp"
#include "frontends/llm/tensor_types.hpp"
#include "runtime/cpu/parallel.hpp"

namespace wootz::llm {
namespace {

using ir::panel_width;

// How much is packed between two reports of progress.
constexpr int64_t slice_bytes = 16 << 20;

std::string shape_text(const std::vector<int64_t>& shape) {
  return to_string(ir::Shape(shape.begin(), shape.end()));
}

// A task is one panel of one expert. Floats are quantised if the panels have another format.
class Packer {
 public:
  Packer(const TensorType& type, const BlockFormat& format, const std::vector<MatrixPart>& parts,
         std::vector<const Tensor*> sources, int64_t depth, const Array& panels)
      : type_(type),
        format_(format),
        parts_(parts),
        sources_(std::move(sources)),
        row_bytes_(depth / type.format.block_weights() * type.block_bytes),
        panels_(panels) {}

  void pack(const std::function<void(int64_t bytes)>& done) const {
    const int64_t tasks = panels_.shape[0] * panels_.shape[1];
    const int64_t per_slice = std::max<int64_t>(slice_bytes / panels_.shape[2], 1);
    for (int64_t first = 0; first < tasks; first += per_slice) {
      const int64_t count = std::min(per_slice, tasks - first);
      runtime::for_each_task(count, [&](int64_t task) { pack_panel(first + task); });
      done(count * panels_.shape[2]);
    }
  }

 private:
  struct Row {
    const Tensor* tensor = nullptr;  // Null past the last row.
    uint64_t offset = 0;

    bool operator==(const Row&) const = default;
  };

  void pack_panel(int64_t task) const {
    std::byte* panel = panels_.bytes.mutable_data() + task * panels_.shape[2];
    const int64_t expert = task / panels_.shape[1];
    const int64_t first_output = task % panels_.shape[1] * panel_width;
    if (task % panels_.shape[1] == panels_.shape[1] - 1) std::memset(panel, 0, panels_.shape[2]);

    // Rows that follow each other in the file are read together, and packed while they are in the cache.
    const Bytes buffer = Bytes::allocate(panel_width * row_bytes_);
    const std::span rows(buffer.mutable_data(), buffer.size());
    int column = 0;
    while (column < panel_width) {
      const auto [tensor, offset] = row(expert, first_output + column);
      if (tensor == nullptr) break;
      size_t count = 1;
      while (column + count < panel_width &&
             row(expert, first_output + column + static_cast<int64_t>(count)) ==
                 Row{tensor, offset + count * row_bytes_})
        ++count;
      tensor->read(offset, rows.subspan(column * row_bytes_, count * row_bytes_));
      column += static_cast<int>(count);
    }
    if (format_ == type_.format) {
      for (int i = 0; i < column; ++i) pack_row(type_, rows.subspan(i * row_bytes_, row_bytes_), i, panel);
      return;
    }
    std::ranges::fill(rows.subspan(column * row_bytes_), std::byte{});
    if (!quantize_panel(type_.format, rows, format_, panel)) {
      fail("the tensor '{}'{} has a weight that is not finite or is beyond 65504, so it cannot be quantised",
           escaped(sources_[0]->name), sources_.size() > 1 ? ", or one that is joined to it," : "");
    }
  }

  Row row(int64_t expert, int64_t output) const {
    for (size_t i = 0; i < parts_.size(); output -= parts_[i++].outputs) {
      if (output >= parts_[i].outputs) continue;
      if (const int64_t head = parts_[i].interleaved_head; head > 0)
        output = output / head * head + output % (head / 2) * 2 + output % head / (head / 2);
      return {sources_[i], static_cast<uint64_t>((expert * parts_[i].outputs + output) * row_bytes_)};
    }
    return {};
  }

  const TensorType& type_;
  BlockFormat format_;
  const std::vector<MatrixPart>& parts_;
  std::vector<const Tensor*> sources_;
  int64_t row_bytes_;
  const Array& panels_;
};

}  // namespace

size_t checked_size(const Tensor& tensor, const std::vector<int64_t>& shape) {
  const auto without_ones = [](std::vector<int64_t> sizes) {
    sizes.erase(sizes.begin(), std::ranges::find_if(sizes, [](int64_t size) { return size != 1; }));
    return sizes;
  };
  if (without_ones(tensor.shape) != without_ones(shape)) {
    fail("the tensor '{}' has the shape {}, but the model's keys need {}; convert the model again",
         escaped(tensor.name), shape_text(tensor.shape), shape_text(shape));
  }
  const TensorType& type = type_of(tensor);
  const int block = type.format.block_weights();
  if (shape.back() % block != 0)
    fail("the rows of the tensor '{}' have {} weights, which is not whole blocks of {}", escaped(tensor.name),
         shape.back(), type.name);
  ir::Shape factors(shape.begin(), shape.end() - 1);
  factors.insert(factors.end(), {shape.back() / block, type.block_bytes});
  const auto bytes = static_cast<size_t>(product(factors).value());
  if (tensor.file != nullptr && bytes > tensor.file->size() - tensor.file_offset) {
    fail("'{}' ends before its tensor '{}' does; if it was downloaded, download it again",
         escaped(tensor.file->path()), escaped(tensor.name));
  }
  return bytes;
}

// It packs a panel and unpacks that, since only the panels' code knows how to dequantise each format.
void read_floats(const Tensor& tensor, uint64_t first, std::span<float> values) {
  const TensorType& type = type_of(tensor);
  const auto bytes_of = [&](uint64_t count) {
    return count / type.format.block_weights() * type.block_bytes;
  };
  const Bytes data = Bytes::allocate(bytes_of(values.size()));
  tensor.read(bytes_of(first), {data.mutable_data(), data.size()});
  std::vector<std::byte> panel(ir::panel_bytes(type.format, std::ssize(values)));
  pack_row(type, {data.data(), data.size()}, 0, panel.data());
  ir::unpack_column(type.format, panel.data(), 0, values);
}

Weights::Weights(const Checkpoint& checkpoint, Quantization quantization,
                 std::function<void(double)> progress)
    : checkpoint_(checkpoint),
      progress_(std::move(progress)),
      quantized_(choose_types(checkpoint, quantization)),
      bytes_(checkpoint.bytes) {
  for (const auto& [name, type] : quantized_) {
    const Tensor& tensor = *checkpoint.find(name);
    const TensorType& from = type_of(tensor);
    const TensorType& to = type_of({.type = type});
    const uint64_t bytes = checked_size(tensor, tensor.shape);
    bytes_ -= std::min(bytes_, bytes - bytes / from.block_bytes / to.format.block_weights() * to.block_bytes);
  }
}

uint32_t Weights::packed_type(const std::string& name) {
  return quantized_.contains(name) ? quantized_.at(name) : find(name).type;
}

const Tensor& Weights::find(const std::string& name) {
  const Tensor* tensor = checkpoint_.find(name);
  require(tensor != nullptr, "the file lacks the tensor '{}'", name);
  read_.insert(name);
  return *tensor;
}

std::vector<std::string> Weights::unread() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : checkpoint_.tensors) {
    if (!read_.contains(name)) names.emplace_back(name);
  }
  return names;
}

bool Weights::have_one_type(const std::string& a, const std::string& b) {
  return find(a).type == find(b).type && packed_type(a) == packed_type(b);
}

const Array& Weights::floats(const std::string& name, const std::vector<int64_t>& shape) {
  const Tensor& tensor = find(name);
  checked_size(tensor, shape);
  if (const auto found = floats_.find(name); found != floats_.end()) return found->second;

  const Array values = Array::allocate(DType::f32, shape);
  read_floats(tensor, 0, values.mutable_elements<float>());
  return floats_[name] = values;
}

// Matrices share allocations, so that small ones lie in huge pages too. What is never used is never resident.
Array Weights::allocate_panels(std::vector<int64_t> shape) {
  constexpr size_t shared_bytes = 32 * huge_page_bytes;
  const auto bytes = static_cast<size_t>(shape[0] * shape[1] * shape[2]);
  if (bytes > shared_bytes / 4) return Array::allocate(DType::u8, std::move(shape));
  const size_t padded = (bytes + cache_line_bytes - 1) / cache_line_bytes * cache_line_bytes;
  if (padded > spare_.size()) spare_ = Bytes::allocate(shared_bytes);
  const Bytes taken = std::exchange(spare_, spare_.slice(padded, spare_.size() - padded));
  return {DType::u8, std::move(shape), taken.slice(0, bytes)};
}

const PackedMatrix& Weights::matrix(const std::vector<MatrixPart>& parts, int64_t depth, int64_t experts) {
  std::string key;
  std::vector<const Tensor*> sources;
  int64_t outputs = 0;
  for (const MatrixPart& part : parts) {
    key += part.name + ' ';
    sources.push_back(&find(part.name));
    checked_size(*sources.back(),
                 experts > 0 ? std::vector{experts, part.outputs, depth} : std::vector{part.outputs, depth});
    outputs += part.outputs;
  }
  if (const auto found = matrices_.find(key); found != matrices_.end()) return found->second;

  const TensorType& type = type_of(find(parts[0].name));
  const BlockFormat& format = type_of({.type = packed_type(parts[0].name)}).format;
  const Array panels =
      allocate_panels({std::max<int64_t>(experts, 1), (outputs + panel_width - 1) / panel_width,
                       ir::panel_bytes(format, depth)});
  Packer(type, format, parts, std::move(sources), depth, panels).pack([&](int64_t bytes) {
    checkpoint_.require_unchanged();
    bytes_done_ += bytes;
    if (progress_) progress_(std::min(static_cast<double>(bytes_done_) / static_cast<double>(bytes_), 1.0));
  });
  return matrices_[key] = {panels, format};
}

}  // namespace wootz::llm
