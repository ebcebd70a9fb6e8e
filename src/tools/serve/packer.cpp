#include "tools/serve/packer.hpp"

#include "base/failure.hpp"

namespace wootz::serve {

void Packer::submit(const std::shared_ptr<Job>& job) {
  job->results =
      Array::allocate(DType::f32, {std::ssize(job->inputs), static_cast<int64_t>(embedder_.width())});
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(job);
  has_job_.notify_one();
}

language::EngineMetrics Packer::metrics() const {
  return {.steps = packs_, .computed_tokens = tokens_, .prompt_tokens = tokens_};
}

void Packer::work(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); has_job_.wait(lock, stop, [&] { return !jobs_.empty(); });
       lock.lock()) {
    const std::vector<Piece> pieces = take_pack();
    lock.unlock();
    if (stop.stop_requested()) return;
    if (!pieces.empty()) run(pieces, stop);
  }
}

std::vector<Packer::Piece> Packer::take_pack() {
  std::vector<Piece> pieces;
  size_t tokens = 0;
  for (; !jobs_.empty(); jobs_.pop_front()) {
    const std::shared_ptr job = jobs_.front().lock();
    if (!job || job->error) continue;
    const size_t length = job->inputs[job->taken].tokens.size();
    if (tokens > 0 && tokens + length > language::Embedder::pack_tokens) break;
    tokens += length;
    pieces.push_back({job, job->taken++});
    if (job->taken < job->inputs.size()) jobs_.push_back(job);
  }
  packs_ += tokens > 0 ? 1 : 0;
  tokens_ += tokens;
  return pieces;
}

void Packer::run(const std::vector<Piece>& pieces, const std::stop_token& stop) const {
  const size_t width = embedder_.width();
  std::vector<float> results;
  std::exception_ptr error;
  try {
    std::vector<const language::EncoderInput*> pack;
    pack.reserve(pieces.size());
    for (const auto& [job, input] : pieces) pack.push_back(&job->inputs[input]);
    results.resize(pack.size() * width);
    embedder_.run_pack(pack, results.data(), [&] {
      if (stop.stop_requested()) fail(Failure::Kind::cancelled, "the server is stopping");
    });
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  for (size_t i = 0; i < pieces.size(); ++i) {
    const auto& [job, input] = pieces[i];
    if (job->error) continue;
    if (error) {
      job->error = error;
    } else {
      std::copy_n(&results[i * width], width, &job->results.mutable_elements<float>()[input * width]);
    }
    if (error || input + 1 == job->inputs.size()) job->on_end();
  }
}

}  // namespace wootz::serve
