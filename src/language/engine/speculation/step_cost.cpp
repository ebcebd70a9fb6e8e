#include "language/engine/speculation/step_cost.hpp"

#include <algorithm>

namespace wootz::language {

void StepCost::record(size_t rows, double seconds) {
  constexpr double memory = 0.98;
  // One step that the system held up says nothing of the next.
  if (is_known()) seconds = std::min(seconds, 2 * this->seconds(rows));
  const auto count = static_cast<double>(rows);
  weight_ = weight_ * memory + 1;
  rows_ = rows_ * memory + count;
  seconds_ = seconds_ * memory + seconds;
  rows_squared_ = rows_squared_ * memory + count * count;
  products_ = products_ * memory + count * seconds;
}

// While all steps have the same rows they say nothing of the slope, so it leans on a usual one. Thus
// speculation that has backed off is tried again.
double StepCost::row_seconds() const {
  constexpr double usual_share = 0.12;  // Of a step of one row.
  constexpr double usual_weight = 4;
  const double mean_rows = rows_ / weight_;
  const double mean_seconds = seconds_ / weight_;
  const double usual = usual_share * mean_seconds / (1 + usual_share * (mean_rows - 1));
  const double slope = (products_ - rows_ * mean_seconds + usual_weight * usual) /
                       (rows_squared_ - rows_ * mean_rows + usual_weight);
  return std::clamp(slope, usual / 2, std::max(usual / 2, mean_seconds / mean_rows));
}

double StepCost::seconds(size_t rows) const {
  return seconds_ / weight_ + row_seconds() * (static_cast<double>(rows) - rows_ / weight_);
}

bool StepYield::pays(double chance, double extra_seconds) const {
  constexpr double margin = 1.25;  // Both the chance and the cost are estimates.
  return chance * seconds_ > margin * (row_seconds_ + extra_seconds) * tokens_;
}

}  // namespace wootz::language
