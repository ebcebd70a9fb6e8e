#include "language/engine/engine.hpp"

#include <condition_variable>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "language/engine/scheduler.hpp"

namespace wootz::language {
namespace {

// How many unread parts stall a request. A reader that waits for each part may have lost interest, and one
// that is notified may have a slow connection.
constexpr size_t pulled_run_ahead = 16;
constexpr size_t notified_run_ahead = 256;

constexpr std::chrono::milliseconds poll_interval(10);

}  // namespace

// The scheduler belongs to one thread at a time, the driver, which holds no lock while it runs a step.
struct Engine::Shared {
  using Lock = std::unique_lock<std::mutex>;

  // Calls `work` as the driver. There must be none, and the lock must be held. `work` says whether a step
  // after it may find anything to do.
  template <class Work>
  void drive(Lock& lock, const Work& work) {
    driver = std::this_thread::get_id();
    std::vector<Choice> arrived = std::exchange(arrivals, {});
    metrics.waiting += arrived.size();
    has_news = false;
    lock.unlock();
    bool leaves_work = true;  // As after an exception.
    const auto resign = [&](Shared*) {
      lock.lock();
      has_news |= leaves_work;
      driver = {};
      metrics = scheduler.metrics();
      changed.notify_all();
    };
    const std::unique_ptr<Shared, decltype(resign)> at_exit(this, resign);
    for (Choice& choice : arrived) scheduler.add(std::move(choice));
    leaves_work = work();
  }

  void step(Lock& lock, const Poll& poll) {
    drive(lock, [&] { return scheduler.step(poll); });
  }

  // Until the driver resigns, or it is time to poll.
  void wait(Lock& lock, const Poll& poll) {
    require(driver != std::this_thread::get_id(),
            "the model was called from within one of its own steps, as by a signal handler");
    if (!poll) return changed.wait(lock);
    changed.wait_for(lock, poll_interval);
    lock.unlock();
    poll();
    lock.lock();
  }

  bool is_driven() const { return driver != std::thread::id(); }
  bool may_step() const { return !is_driven() && predictions_waiting == 0; }

  void announce() {
    const Lock lock(mutex);
    has_news = true;
    changed.notify_all();
  }

  Scheduler scheduler;
  std::mutex mutex;
  std::condition_variable changed;
  std::thread::id driver;
  std::atomic<size_t> predictions_waiting = 0;
  std::vector<Choice> arrivals;
  bool has_news = false;  // Whether another step may find work.
  EngineMetrics metrics = scheduler.metrics();
};

struct Generation::Body {
  Body(Engine::Shared& engine, size_t count) : engine(engine), count(count) {}
  Body(const Body&) = delete;
  ~Body() {
    job->abandon();
    engine.announce();
  }

  void start(size_t run_ahead, std::function<void()> notify) {
    if (unstarted.empty()) return;
    job->listen(run_ahead, std::move(notify));
    for (Choice& choice : unstarted) choice.start();
    const Engine::Shared::Lock lock(engine.mutex);
    std::ranges::move(std::exchange(unstarted, {}), std::back_inserter(engine.arrivals));
    engine.has_news = true;
    engine.changed.notify_all();
  }

  Engine::Shared& engine;
  size_t count;
  std::shared_ptr<Job> job = std::make_shared<Job>(count);
  std::vector<Choice> unstarted;
};

Generation::Generation(std::unique_ptr<Body> body) : body_(std::move(body)) {}
Generation::Generation(Generation&&) noexcept = default;
Generation& Generation::operator=(Generation&&) noexcept = default;
Generation::~Generation() = default;

size_t Generation::choices() const { return body_->count; }

void Generation::start() { body_->start(SIZE_MAX, {}); }

void Generation::start(std::function<void()> notify) { body_->start(notified_run_ahead, std::move(notify)); }

std::optional<Reply> Generation::next(const Poll& poll) {
  Engine::Shared& engine = body_->engine;
  Job& job = *body_->job;
  if (poll && !job.is_complete()) poll();
  body_->start(pulled_run_ahead, {});
  Engine::Shared::Lock lock(engine.mutex);
  while (true) {
    const bool is_complete = job.is_complete();
    if (std::optional<Reply> part = job.pop(); part || is_complete) return part;
    if (engine.may_step())
      engine.step(lock, poll);
    else
      engine.wait(lock, poll);
  }
}

std::vector<Reply> Generation::finish(const std::function<void(const Reply&)>& on_part, const Poll& poll) {
  std::vector<Reply> replies(choices());
  while (const std::optional<Reply> part = next(poll)) {
    replies[part->choice] += *part;
    if (on_part) on_part(*part);
  }
  return replies;
}

std::vector<Reply> Generation::take() {
  std::vector<Reply> parts = body_->job->pop_all();
  if (parts.size() >= notified_run_ahead) body_->engine.announce();
  return parts;
}

Engine::Engine(std::unique_ptr<Decoder> decoder, const EngineOptions& options, std::unique_ptr<Decoder> draft)
    : shared_(new Shared{Scheduler(std::move(decoder), options, std::move(draft))}) {}

Engine::~Engine() = default;

const Decoder::Limits& Engine::limits() const { return shared_->scheduler.decoder().limits(); }

EngineMetrics Engine::metrics() const {
  const Shared::Lock lock(shared_->mutex);
  EngineMetrics metrics = shared_->metrics;
  metrics.waiting += shared_->arrivals.size();
  return metrics;
}

void Engine::check(std::span<const Token> tokens) const { shared_->scheduler.decoder().check(tokens); }

Generation Engine::submit(Request request) {
  invariant(!request.prompt.empty() && !request.streams.empty(), "a request has a prompt and a reply");
  check(request.prompt);
  auto body = std::make_unique<Generation::Body>(*shared_, request.streams.size());
  for (size_t i = 0; i < body->count; ++i) body->unstarted.emplace_back(body->job, request, i, limits());
  return Generation(std::move(body));
}

void Engine::predict(std::span<const Token> tokens, std::span<float> rows, const Poll& poll) {
  check(tokens);
  invariant(rows.size() <= tokens.size() * limits().vocabulary, "each row of logits has a token");
  if (tokens.empty()) return;
  // Readers leave the next turn to it, or they could keep it waiting for ever.
  ++shared_->predictions_waiting;
  const auto leave = [](Shared* shared) {
    --shared->predictions_waiting;
    shared->announce();
  };
  const std::unique_ptr<Shared, decltype(leave)> at_exit(shared_.get(), leave);
  Shared::Lock lock(shared_->mutex);
  while (shared_->is_driven()) shared_->wait(lock, poll);
  shared_->drive(lock, [&] {
    shared_->scheduler.predict(tokens, rows, poll);
    return true;
  });
}

void Engine::serve(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] { shared_->announce(); });
  Shared::Lock lock(shared_->mutex);
  while (!stop.stop_requested()) {
    if (shared_->has_news && shared_->may_step())
      shared_->step(lock, {});
    else
      shared_->wait(lock, {});
  }
}

}  // namespace wootz::language
