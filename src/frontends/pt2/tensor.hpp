#pragma once

#include "compiler/ops/layout.hpp"
#include "frontends/pt2/alias_set.hpp"
#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

using ops::Layout;

// A tensor as PyTorch has it: a view of a storage that others may share and that operations may overwrite.
// The storage holds an ops::Value, and a write replaces that value, so the graph stays free of mutation.
// Copies of a Tensor are aliases.
//
// A storage is row-major whatever strides PyTorch chose. So a reshape that is a view for PyTorch may be
// beyond strides here, and then becomes a view of a view.
class Tensor {
 public:
  // In a storage of its own.
  explicit Tensor(ops::Value value);

  ops::Builder& builder() const { return storage_->value.builder(); }
  DType dtype() const { return dtype_; }
  const Layout& layout() const { return views_.back().layout; }
  const ir::Shape& shape() const { return layout().shape; }
  int rank() const { return static_cast<int>(shape().size()); }

  // An alias whose layout is derived from layout(). The caller answers for its bounds.
  Tensor with_layout(Layout layout) const;
  // An alias with the same elements, in the same order.
  Tensor reshaped(const ir::Shape& shape) const;
  // An alias of the same bytes, in the same order. The caller answers for their number.
  Tensor reinterpreted(const ir::Type& type) const;
  // An alias of the whole storage, as a vector in the order that PyTorch has it in memory.
  Tensor memory() const;
  // Tells memory() that order. Only the first call on a storage, by the tensor that created it, counts.
  void record_strides(const TensorMeta& meta) const;

  bool aliases(const Tensor& other) const { return storage_ == other.storage_; }
  bool is_written() const { return storage_->written; }
  bool has_empty_storage() const { return ir::product(storage_->value.shape()) == 0; }

  // It is told of reads and writes, and aliases inherit it. Null where strides need no watching.
  AliasSet* alias_set() const { return alias_set_; }
  Tensor in(AliasSet* set) const;
  // The input of the graph that this very Python object is, or empty. A view of an input is another object.
  std::string_view input_name() const { return input_name_; }
  Tensor as_input(std::string_view name) const;
  Tensor as_new_object() const { return as_input({}); }

  ops::Value read() const;
  // `value` is converted and broadcast as by copy_().
  void write(ops::Value value) const;
  // Makes later writes to its storage fail. `reason` must outlive it.
  void refuse_writes(std::string_view reason) const { storage_->why_not_writable = reason; }

 private:
  struct Storage {
    ops::Value value;
    bool written = false;
    const TensorMeta* meta = nullptr;
    std::string_view why_not_writable;
  };
  // Of the bytes of its source, taken as `dtype`.
  struct View {
    Layout layout;
    DType dtype;
  };
  struct Reading {
    ops::Value storage;
    ops::Value value;
  };

  std::shared_ptr<Storage> storage_;
  std::vector<View> views_;  // Each views the one before it, and the first views the storage.
  DType dtype_;              // That of the last view, except that any bytes seen as bool are held as uint8.
  AliasSet* alias_set_ = nullptr;
  std::string_view input_name_;
  mutable std::optional<Reading> last_reading_;
};

// As PyTorch's is_contiguous(), on the example inputs.
bool is_contiguous(const TensorMeta& meta);

}  // namespace wootz::pt2
