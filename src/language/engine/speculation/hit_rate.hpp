#pragma once

namespace wootz::language {

// How often a kind of guess has been right of late. It starts from a prior that weighs as much as a few
// trials.
class HitRate {
 public:
  constexpr HitRate(double prior) : prior_(prior) {}  // NOLINT(google-explicit-constructor)

  double value() const { return (hits_ + prior_weight * prior_) / (trials_ + prior_weight); }
  void record(bool is_hit) {
    fade();
    hits_ += is_hit ? 1 : 0;
    trials_ += 1;
  }
  // Moves it back towards the prior.
  void fade() {
    hits_ *= memory;
    trials_ *= memory;
  }

 private:
  static constexpr double prior_weight = 3;
  static constexpr double memory = 0.98;

  double prior_;
  double hits_ = 0;
  double trials_ = 0;
};

}  // namespace wootz::language
