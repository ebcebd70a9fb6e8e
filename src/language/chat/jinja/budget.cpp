#include "language/chat/jinja/budget.hpp"

#include <utility>

#include "base/error.hpp"
#include "language/chat/jinja/limits.hpp"

namespace wootz::jinja {
namespace {

thread_local Budget* current = nullptr;

}  // namespace

Budget::Budget(uint64_t steps, size_t memory_bytes)
    : outer_(std::exchange(current, this)), most_steps_(steps), most_bytes_(memory_bytes) {}

Budget::~Budget() { current = outer_; }

void spend(uint64_t steps) {
  Budget* budget = current;
  if (!budget) return;
  if (steps > budget->most_steps_ - budget->steps_) {
    fail("the template takes more than the limit of {} steps", budget->most_steps_);
  }
  budget->steps_ += steps;
}

Allocation::Allocation(size_t bytes) : budget_(current) { add(bytes); }

Allocation::Allocation(Allocation&& other) noexcept
    : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}

Allocation::~Allocation() {
  if (budget_) budget_->bytes_ -= bytes_;
}

void Allocation::add(size_t bytes) {
  if (!budget_ || bytes == 0) return;
  if (bytes > budget_->most_bytes_ - budget_->bytes_) {
    fail("the template needs more than the limit of {} bytes of memory", budget_->most_bytes_);
  }
  budget_->bytes_ += bytes;
  bytes_ += bytes;
}

bool Allocation::is_local() const { return budget_ && budget_ == current; }

Recursion::Recursion() {
  if (!current) return;
  if (current->depth_ == limits::template_recursion) {
    fail("the template recurses deeper than the limit of {} levels", limits::template_recursion);
  }
  ++current->depth_;
}

Recursion::~Recursion() {
  if (current) --current->depth_;
}

}  // namespace wootz::jinja
