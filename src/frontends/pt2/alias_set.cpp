#include "frontends/pt2/alias_set.hpp"

#include <utility>

namespace wootz::pt2 {

AliasSet* AliasSets::add_input() {
  AliasSet* set = add();
  set->has_varying_strides_ = true;
  return set;
}

AliasSet* AliasSets::add(const std::vector<AliasSet*>& causes) {
  AliasSet& set = sets_.emplace_back(AliasSet(*this));
  set.root_ = &set;
  for (AliasSet* cause : causes) {
    if (cause->has_varying_strides_) set.causes_.push_back(cause);
  }
  set.has_varying_strides_ = !set.causes_.empty();
  return &set;
}

AliasSet* AliasSet::fork(Fork fork) {
  AliasSet* set = fork.keeps_strides ? owner_->add({this}) : owner_->add();
  set->has_varying_strides_ = fork.keeps_strides;  // A view and a copy have different ones.
  set->fork_ = std::move(fork);
  set->source_ = this;
  set->root_ = root_;
  return root_->descendants_.emplace_back(set);
}

// Calls visit(set, whether this one is inside it) for each set of the tree that a fork made.
template <class Visit>
void AliasSet::for_each_fork(const Visit& visit) {
  for (AliasSet* set = this; set != root_; set = set->source_) set->is_on_path_ = true;
  for (AliasSet* set : root_->descendants_) visit(*set, std::exchange(set->is_on_path_, false));
}

void AliasSet::note_read() {
  if (!root_->is_tree_written_) return;
  for_each_fork([](AliasSet& set, bool is_inside) {
    if (is_inside ? set.is_written_outside_ : set.is_written_inside_) set.pin_choice();
  });
}

void AliasSet::note_write() {
  root_->is_tree_written_ = true;
  for_each_fork([](AliasSet& set, bool is_inside) {
    (is_inside ? set.is_written_inside_ : set.is_written_outside_) = true;
  });
}

void AliasSet::note_change_of_shape() {
  for (AliasSet* set : root_->descendants_) {
    if (set->fork_.may_be_operand && (set == this || set->source_ == this)) set->pin_choice();
  }
}

void AliasSet::guard_sizes() {
  if (fork_.guard) std::exchange(fork_.guard, nullptr)();
}

void AliasSet::pin_choice() {
  guard_sizes();
  if (fork_.reads_strides) source_->pin_strides();
}

void AliasSet::pin_strides() {
  for (std::vector<AliasSet*> pending{this}; !pending.empty();) {
    AliasSet& set = *pending.back();
    pending.pop_back();
    if (!set.has_varying_strides_ || std::exchange(set.is_pinned_, true)) continue;
    set.guard_sizes();
    pending.insert(pending.end(), set.causes_.begin(), set.causes_.end());
  }
}

void AliasSet::pin_storage() {
  pin_strides();
  for (AliasSet* set = this; set != root_; set = set->source_) set->pin_choice();
  root_->has_pinned_storage_ = true;
}

}  // namespace wootz::pt2
