#pragma once

#include <deque>
#include <functional>
#include <vector>

// An export records what PyTorch did with the example inputs. With other strides, or where a dynamic size is
// 1, reshape() may copy where it gave a view, or the reverse. Mostly nothing can tell. This finds where
// something can, and makes calls check what the graph then relies on.

namespace wootz::pt2 {

class AliasSets;

// An operation whose result shares memory with its operand in some calls, and is a copy in others.
struct Fork {
  // Makes calls check that their sizes lead to the example's choice.
  std::function<void()> guard;
  bool reads_strides = true;    // The choice depends on the operand's strides too.
  bool keeps_strides = true;    // So do the result's strides, unlike those of contiguous().
  bool may_be_operand = false;  // In place of a view it gives the operand itself, whose shape may yet change.
};

// Tensors that share memory in every call. Forks join sets into a tree, and the choice at one shows when a
// write on one side of it is followed by a read on the other.
class AliasSet {
 public:
  // For the result of an operation on a tensor of this set.
  AliasSet* fork(Fork fork);

  void note_read();
  void note_write();
  // As by t_().
  void note_change_of_shape();

  // The graph relies on these tensors having the strides that the export recorded.
  void pin_strides();
  // And on their place in the storage.
  void pin_storage();
  // For the set of an input, these are what calls must check.
  bool has_pinned_strides() const { return is_pinned_; }
  bool has_pinned_storage() const { return has_pinned_storage_; }

 private:
  friend class AliasSets;

  explicit AliasSet(AliasSets& owner) : owner_(&owner) {}
  void guard_sizes();
  void pin_choice();
  template <class Visit>
  void for_each_fork(const Visit& visit);

  AliasSets* owner_;
  std::vector<AliasSet*> causes_;  // The sets whose strides decide these.
  bool has_varying_strides_ = false;
  bool is_pinned_ = false;
  bool has_pinned_storage_ = false;

  // If a fork made this set.
  Fork fork_;
  AliasSet* source_ = nullptr;
  AliasSet* root_ = nullptr;
  bool is_written_inside_ = false;   // Through this set or one that descends from it.
  bool is_written_outside_ = false;  // Through another of the tree, since the fork.
  bool is_on_path_ = false;

  // If none did.
  std::vector<AliasSet*> descendants_;
  bool is_tree_written_ = false;
};

// Owns the sets of one import.
class AliasSets {
 public:
  AliasSet* add_input();
  // For a new tensor, whose strides may follow those of tensors in these sets.
  AliasSet* add(const std::vector<AliasSet*>& causes = {});

 private:
  std::deque<AliasSet> sets_;
};

}  // namespace wootz::pt2
