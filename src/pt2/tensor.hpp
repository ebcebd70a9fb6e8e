#pragma once

#include "ir/builder.hpp"
#include "pt2/schema.hpp"

namespace wootz::pt2 {

// Where the elements of a view lie in the row-major order of what it views.
struct Layout {
  ir::Shape shape;
  ir::Access access;

  static Layout dense(const ir::Shape& shape) { return {shape, {ir::dense_strides(shape)}}; }
  // The elements are consecutive, from any offset.
  bool is_dense() const;
};

// A tensor as PyTorch has it: a view of a storage that others may share and that operations may overwrite.
// The storage holds an ir::Value, and a write replaces that value, so the graph stays free of mutation.
// Copies of a Tensor are aliases.
//
// A storage is row-major whatever strides PyTorch chose. So a reshape that is a view for PyTorch may be
// beyond strides here, and then becomes a view of a view.
class Tensor {
 public:
  // In a storage of its own.
  explicit Tensor(ir::Value value);

  ir::Builder& builder() const { return storage_->value.builder(); }
  DType dtype() const { return storage_->value.dtype(); }
  const Layout& layout() const { return views_.back(); }
  const ir::Shape& shape() const { return layout().shape; }
  int rank() const { return static_cast<int>(shape().size()); }

  // An alias whose layout is derived from layout(). The caller answers for its bounds.
  Tensor with_layout(Layout layout) const;
  // An alias with the same elements, in the same order.
  Tensor reshaped(const ir::Shape& shape) const;
  // An alias of the whole storage, as a vector in the order that PyTorch has it in memory.
  Tensor memory() const;
  // Tells memory() that order. Only the first call on a storage, by the tensor that created it, counts.
  void record_strides(const TensorMeta& meta) const;

  bool aliases(const Tensor& other) const { return storage_ == other.storage_; }
  bool is_written() const { return storage_->written; }
  // For two storages that are one for PyTorch, where a write to either would show in both.
  void forbid_writes() const { storage_->read_only = true; }

  ir::Value read() const;
  // `value` is converted and broadcast as by copy_().
  void write(ir::Value value) const;

 private:
  struct Storage {
    ir::Value value;
    bool written = false;
    bool read_only = false;
    const TensorMeta* meta = nullptr;
  };
  struct Reading {
    ir::Value storage;
    ir::Value value;
  };

  std::shared_ptr<Storage> storage_;
  std::vector<Layout> views_;  // Each views the one before it, and the first views the storage.
  mutable std::optional<Reading> last_reading_;
};

// As PyTorch's is_contiguous(), on the example inputs.
bool is_contiguous(const TensorMeta& meta);

}  // namespace wootz::pt2
