#pragma once

#include <unordered_map>

#include "compiler/codegen/idioms.hpp"
#include "compiler/codegen/memory_access.hpp"
#include "compiler/codegen/writer.hpp"
#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::codegen {

// Writes the code for one vector of a kernel's nodes, inside loops that someone else has opened.
// A copy is a nested scope: it sees the values written so far, and what it adds ends with it.
class Elementwise {
 public:
  // `coordinates` has an expression for each axis of the kernel's loop nest. Lanes lie along `lane_axis`.
  Elementwise(Writer& writer, const ir::Graph& graph, const fusion::Kernel& kernel,
              std::vector<std::string> coordinates, std::optional<size_t> lane_axis);

  // A nested scope for the vector that lies so many further along the lanes. Only values that are the same in
  // every lane may be written yet.
  Elementwise neighbour(int64_t vectors) const;
  // Takes over the indices that a neighbour has hoisted, and those of its values that are the same in every
  // lane.
  void share_invariants_of(const Elementwise& neighbour);
  // The expression for how many lanes take part. It starts as "n".
  void set_count(std::string count) { count_ = std::move(count); }
  // Promises that the coordinate along the lanes is a multiple of `lanes`, and that each buffer is aligned to
  // that many elements or to 16 bytes. Addresses that are then provably aligned are wrapped in aligned().
  void set_aligned_lanes(int lanes) { aligned_lanes_ = lanes; }
  // The expression for whether results are written with non-temporal stores. Without one they are not.
  void set_streaming(std::string condition) { streaming_ = std::move(condition); }
  // Saves a value in the RowMemory `memory` as it is computed. Where the expression `known` is true, the
  // value is loaded from there instead. An empty expression stands for false.
  void keep(ir::NodeId id, std::string memory, std::string known) {
    kept_[id] = {std::move(memory), std::move(known)};
  }
  bool has_value(ir::NodeId id) const { return names_.contains(id); }
  // For values that the enclosing code computes.
  void define(ir::NodeId id, std::string name) { names_[id] = std::move(name); }

  // Writes the code that computes a node, unless that is written already, and gives the variable's name.
  // Recursion stays within the kernel.
  std::string value(ir::NodeId id);
  // Of an operand that is in memory.
  std::string address(ir::NodeId operand);
  void store(ir::NodeId id);
  // For a kernel without rows. All is read before anything is written, since an Update works in place.
  void store_results();
  // Loads and checks the indices of a gather or a scatter now, before the loop along the lanes. They must be
  // invariant in that loop. Does nothing for a node that already has its value.
  void hoist_indices(ir::NodeId id);
  // Declares a lookup table for a node that has an Idioms::table_argument. value() then reads it from there.
  void tabulate(ir::NodeId id);
  // Prefetches what the kernel reads at these coordinates, and prefetches its results' memory for writing.
  void prefetch();
  // Prefetches the inputs at these coordinates, apart from those that are broadcast.
  void prefetch_inputs();

 private:
  struct Place {
    std::string address;
    ir::Size lane_stride;
    bool is_aligned = false;

    std::string marked() const { return is_aligned ? "aligned(" + address + ")" : address; }
  };

  struct Table {
    std::string name;
    ir::NodeId argument;
  };

  struct Kept {
    std::string memory;
    std::string known;
  };

  std::string reloaded(ir::NodeId id, const Kept& kept);
  Place place(std::string base, const ir::Shape& shape, const ir::Access& access);
  bool keeps_alignment(const std::vector<ir::IndexedAxis>& indexed, const ir::Size& offset) const;
  std::string expression(ir::NodeId id);
  std::string load(const Place& place);
  void store(const Place& place, const std::string& value);
  std::string pointwise(ir::NodeId id);
  std::optional<std::string> idiom(ir::NodeId id);
  std::string nearest_bf16(ir::NodeId id);
  std::string gather(ir::NodeId id);
  std::string reinterpreted(ir::NodeId id);
  std::string assertion(ir::NodeId id);
  void update(ir::NodeId id);
  bool lanes_share_indices(ir::NodeId id) const;
  std::string index_in_lane(ir::NodeId index, std::string_view lane);
  std::string indexed_offset(ir::NodeId id, const std::vector<ir::IndexedAxis>& indexed,
                             std::string_view lane);
  std::string lane_position(ir::NodeId id, const std::vector<ir::IndexedAxis>& indexed, const Place& place);

  Writer& writer_;
  const ir::Graph& graph_;
  const fusion::Kernel& kernel_;
  Idioms idioms_;
  std::vector<std::string> coordinates_;
  std::optional<size_t> lane_axis_;
  std::string count_ = "n";
  int aligned_lanes_ = 1;
  std::string streaming_;
  std::unordered_map<ir::NodeId, std::string> names_;
  std::unordered_map<ir::NodeId, std::string> checked_offsets_;
  std::unordered_map<ir::NodeId, Table> tables_;
  std::unordered_map<ir::NodeId, Kept> kept_;
};

// An exact literal in every lane.
std::string literal(DType dtype, const ir::Scalar& value);
// The one that a Reduce or a Scan starts from.
std::string identity_literal(const ir::Node& node);

}  // namespace wootz::codegen
