#pragma once

#include "frontends/trace/body.hpp"
#include "frontends/trace/fingerprint.hpp"

namespace wootz::trace {

// A trace reads its inputs when it ends, which is right only if they still hold what they did at each use.
// This notices a change that it was not told of, as through a pointer or by NumPy.
class Watch {
 public:
  enum class Level : uint8_t {
    off,       // None of the user's code runs within the trace.
    quick,     // Borrowed memory: all of a small tensor, and a sample of a larger one.
    thorough,  // Every element, within a budget.
  };

  // For Body::watched_bytes. Any call pays for the first, and Python's captured arrays are likelier to
  // change.
  static constexpr size_t borrowed_bytes = 256;
  static constexpr size_t captured_bytes = 16384;

  // Forgets all uses, and is thorough again.
  void reset() noexcept {
    level_ = Level::thorough;
    thorough_bytes_ = 0;
    uses_.clear();
  }
  void set_level(Level level) { level_ = level; }
  Level level() const { return level_; }

  void note_use(const Tensor& tensor, const SourceLine& line) {
    const Body& root = Body::of(tensor).root();
    if (level_ == Level::thorough || (level_ == Level::quick && root.watched_bytes > 0)) add(tensor, line);
  }
  // Throws Error, with the line of the use, if a tensor has changed since. Then it forgets them.
  void verify() {
    if (!uses_.empty()) verify_uses();
  }

 private:
  struct Use {
    Tensor tensor;
    SourceLine line;
    Coverage coverage;
    uint64_t fingerprint;
  };

  void add(const Tensor& tensor, const SourceLine& line);
  void verify_uses();

  Level level_ = Level::thorough;
  size_t thorough_bytes_ = 0;  // Read so far.
  std::vector<Use> uses_;
};

}  // namespace wootz::trace
