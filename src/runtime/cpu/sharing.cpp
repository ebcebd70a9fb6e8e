#include "runtime/cpu/sharing.hpp"

namespace wootz::runtime {

Sharing::Sharing(const Step& step, std::span<const int64_t> sizes, int threads)
    : tasks_(sizes[step.tasks]), threads_(threads) {
  constexpr double good_enough = 0.9;
  if (!step.most_parts || threads == 1) return;
  for (Sharing finer = *this;
       balance() < good_enough && finer.parts_per_task_ <= sizes[*step.most_parts] / 2;) {
    finer.parts_per_task_ *= 2;
    if (finer.balance() > balance()) *this = finer;
  }
}

double Sharing::balance() const {
  if (parts() <= 0) return 1;
  const int64_t largest_share = (parts() - 1) / threads_ + 1;
  return static_cast<double>(parts()) / static_cast<double>(threads_) / static_cast<double>(largest_share);
}

}  // namespace wootz::runtime
