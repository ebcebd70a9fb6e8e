#include "compiler/emit/package_saver.hpp"

#include <algorithm>
#include <deque>

#include "runtime/cpu/thread_count.hpp"

namespace wootz::emit {

PackageSaver::PackageSaver(const std::string& path, compiler::Options options)
    : options_(std::move(options)), file_(path) {
  runtime::require_package_name(path);
  options_.pending_weights = &pending_;
  options_.take_outline = [this](runtime::Program outline) {
    // Deferred if the system has no thread to spare. It is const, since libstdc++ would move from it twice.
    const auto work = [this, outline = std::move(outline)] { write_weights(outline); };
    weights_ = std::async(std::launch::async | std::launch::deferred, work);
  };
}

void PackageSaver::write(const runtime::Program& program) {
  if (options_.progress) options_.progress("saving");
  if (weights_.valid()) {
    weights_.get();
  } else {
    write_weights(program);
  }
  writer_.write_rest(program);
}

void PackageSaver::write_weights(const runtime::Program& outline) {
  constexpr int enough_for_a_disk = 4;
  const auto most_ahead = static_cast<size_t>(std::min<int>(runtime::usable_cpus(), enough_for_a_disk));
  std::vector<Bytes> placeholders = outline.weights;
  std::erase_if(placeholders, [&](const Bytes& weight) { return !pending_.contains(weight); });

  std::deque<std::future<Bytes>> ahead;
  auto unstarted = placeholders.begin();
  auto unwritten = outline.weights.begin();
  writer_.write_weights(outline, [&] {
    while (unstarted != placeholders.end() && ahead.size() < most_ahead) {
      ahead.push_back(std::async(std::launch::async | std::launch::deferred,
                                 [this, &weight = *unstarted++] { return pending_.take(weight); }));
    }
    if (!pending_.contains(*unwritten)) return *unwritten++;
    ++unwritten;
    Bytes weight = ahead.front().get();
    ahead.pop_front();
    return weight;
  });
}

}  // namespace wootz::emit
