#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "language/embedding/embedder.hpp"
#include "language/engine/engine.hpp"

namespace wootz::serve {

// Runs an embedder on a thread of its own, with the inputs of all requests packed together. Requests take
// turns input by input, so a large one does not hold up small ones.
class Packer {
 public:
  struct Job {
    std::vector<language::EncoderInput> inputs;  // At least one.
    Array results;                               // float32 [inputs, width]
    std::exception_ptr error;
    size_t taken = 0;              // The inputs that have been packed.
    std::function<void()> on_end;  // It is called on the packer's thread, and must be quick.
  };

  explicit Packer(const language::Embedder& embedder)
      : embedder_(embedder), thread_([this](const std::stop_token& stop) { work(stop); }) {}

  const language::Embedder& embedder() const { return embedder_; }
  // A job that its owner lets go of is dropped before the next pack.
  void submit(const std::shared_ptr<Job>& job);
  // It takes no lock, since a job may be destroyed under the packer's, and then takes others.
  language::EngineMetrics metrics() const;
  // Waits for its thread. No job ends after this.
  void stop() { thread_ = {}; }

 private:
  struct Piece {
    std::shared_ptr<Job> job;
    size_t input;
  };

  void work(const std::stop_token& stop);
  std::vector<Piece> take_pack();
  void run(const std::vector<Piece>& pieces, const std::stop_token& stop) const;

  const language::Embedder& embedder_;
  std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::deque<std::weak_ptr<Job>> jobs_;  // Those with inputs left to pack.
  std::atomic<size_t> packs_ = 0;
  std::atomic<size_t> tokens_ = 0;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace wootz::serve
