#pragma once

#include "frontends/trace/recording.hpp"
#include "frontends/trace/size_pattern.hpp"
#include "runtime/context.hpp"
#include "wootz/jit.hpp"

namespace wootz::trace {

// One change of size may be the only one, and fixed sizes give the best code.
inline constexpr size_t exact_variants = 2;

// Whether a call has an executable's turn, which the cache gives to one call at a time.
enum class Turn : bool { no, yes };

// The code for the traces of one structure whose sizes fit a pattern. Any number of threads may run it.
class Executable {
 public:
  // Compiles it. The sizes that differ from those in `earlier` become symbols, if the operations allow that.
  Executable(const Recording& recording, std::vector<Dims> earlier);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  bool serves(const Signature& signature) const;
  // Gives the recording's outputs memory, and runs it. After an Error they have no value.
  void run_first(Recording& recording, Turn turn) const;
  void run(Recording& recording, Turn turn) const;
  // Takes the trace through the compiler again for the sake of its files, and gives their folder.
  std::string dump(const Recording& recording, const JitOptions& options) const;

  // No other executable in this process has it.
  uint64_t serial() const { return serial_; }
  // Of the trace that it was compiled for.
  const Signature& signature() const { return signature_; }
  const std::string& place() const { return place_; }
  const SizePattern& pattern() const { return pattern_; }
  // Of the steps that its GPU leaves to the CPU, or empty.
  std::string notice() const;
  int64_t launch_count() const { return std::ssize(model_->program().entries[0].steps); }

 private:
  struct Runner;

  // An idle one or a new one, which the caller then owns.
  Runner* take_runner() const;
  void put_back(Runner* runner) const;
  void run_checked(Runner& runner, Recording& recording) const;
  void run_with(Runner& runner, Recording& recording) const;

  // These two set the pattern and the guards of the graph that they give.
  ir::Graph lower(const Recording& recording, std::vector<Dims> earlier);
  std::optional<ir::Graph> lower_with_symbols(const Recording& recording, std::vector<Dims> earlier);
  bool guards_hold(Dims sizes) const;

  uint64_t serial_;
  Signature signature_;
  std::string place_;
  SizePattern pattern_;
  std::vector<ir::Size> guards_;  // What the graph assumes of the symbols.
  std::shared_ptr<const runtime::Model> model_;

  mutable std::unique_ptr<Runner> runner_of_turn_;
  mutable std::vector<std::atomic<Runner*>> idle_runners_;
};

// Where the first operation of a trace was written.
std::string place_of(const Recording& recording);

}  // namespace wootz::trace
