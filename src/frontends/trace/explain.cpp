#include "frontends/trace/explain.hpp"

#include <algorithm>
#include "compiler/options.hpp"

namespace wootz::trace {
namespace {

struct Difference {
  int distance = 0;
  std::string text;
};

// Compares a new trace with an old one, from the largest kind of change to the smallest.
class Comparison {
 public:
  Comparison(const Recording& recording, const Signature& old)
      : recording_(recording),
        now_(recording.signature()),
        old_(old),
        now_parts_(parts_of_nodes(now_)),
        old_parts_(parts_of_nodes(old_)) {}

  Difference difference() const {
    if (std::string text = operations(); !text.empty()) return {2, text};
    if (std::string text = details(); !text.empty()) return {1, text};
    return {0, sizes()};
  }

 private:
  std::string name(size_t node) const {
    const auto input = std::ranges::find(recording_.inputs(), node, &Recording::Input::node);
    const std::string place = place_of(recording_.lines()[node]);
    if (input == recording_.inputs().end())
      return fmt::format("the {} at {}", now_.nodes[node].operation.name, place);
    // Counted as in TraceHandle::inputs().
    const auto is_tensor = [](const Recording::Input& other) { return !Body::of(other.tensor).is_number; };
    if (!is_tensor(*input)) return fmt::format("the number at {}", place);
    return fmt::format("input {} (first used at {})",
                       std::count_if(recording_.inputs().begin(), input, is_tensor), place);
  }

  std::string operations() const {
    for (size_t i = 0; i < std::min(now_.nodes.size(), old_.nodes.size()); ++i) {
      const Node& now = now_.nodes[i];
      const Node& old = old_.nodes[i];
      if (now.operation.name == old.operation.name) continue;
      if (now.kind == Node::Kind::view || old.kind == Node::Kind::view) {
        return fmt::format(
            "an operand at {} {}", place_of(recording_.lines()[i]),
            now.kind == Node::Kind::view ? "is now strided or a view" : "is no longer strided or a view");
      }
      return fmt::format("{} stands where there was {}", name(i),
                         old.kind == Node::Kind::input ? "an input" : old.operation.name);
    }
    if (now_.nodes.size() == old_.nodes.size()) return "";
    return fmt::format("it has {} operations than before",
                       now_.nodes.size() > old_.nodes.size() ? "more" : "fewer");
  }

  std::string details() const {
    if (now_.gpu != old_.gpu)
      return fmt::format("it ran on {} and now runs on {}", device_text(old_.gpu), device_text(now_.gpu));
    if (now_.precision != old_.precision) {
      return fmt::format("its precision was {} and is now {}", compiler::precision_name(old_.precision),
                         compiler::precision_name(now_.precision));
    }
    for (size_t i = 0; i < now_.nodes.size(); ++i) {
      const Node& now = now_.nodes[i];
      const Node& old = old_.nodes[i];
      if (now.dtype != old.dtype)
        return fmt::format("{} was {} and is now {}", name(i), old.dtype, now.dtype);
      if (now.size_count != old.size_count) return fmt::format("{} has another rank", name(i));
      if (!std::ranges::equal(now_parts_[i].operands, old_parts_[i].operands))
        return fmt::format("{} has other operands", name(i));
      if (now.operation.lower != old.operation.lower ||
          !std::ranges::equal(now_parts_[i].attributes, old_parts_[i].attributes)) {
        return fmt::format("{} has other axes or options", name(i));
      }
      if (now.overlap != old.overlap)
        return fmt::format("{} shares memory with other inputs differently", name(i));
      if (now.is_output != old.is_output)
        return fmt::format("the result of {} is {} kept", name(i), now.is_output ? "now" : "no longer");
    }
    return "";
  }

  std::string sizes() const {
    const size_t position = std::ranges::mismatch(now_.sizes, old_.sizes).in1 - now_.sizes.begin();
    for (size_t i = 0; i < now_.nodes.size(); ++i) {
      const size_t first = now_parts_[i].first_size;
      const size_t count = now_.nodes[i].size_count;
      if (position >= first + count) continue;
      const auto text = [&](const Signature& signature) {
        const Dims all = std::span(signature.sizes).subspan(first, count);
        if (now_.nodes[i].kind != Node::Kind::view) return dims_text(all);
        return fmt::format("{} with strides {} from {}", dims_text(all.first(count / 2)),
                           dims_text(all.subspan(count / 2, count / 2)), all.back());
      };
      return fmt::format("{} was {} and is now {}", name(i), text(old_), text(now_));
    }
    return "inputs that share memory lie differently in it";
  }

  const Recording& recording_;
  const Signature& now_;
  const Signature& old_;
  std::vector<NodeParts> now_parts_;
  std::vector<NodeParts> old_parts_;
};

}  // namespace

std::string explain_miss(const Recording& recording, const std::vector<const Executable*>& cached) {
  const std::string place = place_of(recording);
  const Executable* nearest = nullptr;
  Difference least;
  for (const Executable* other : cached) {
    if (other->place() != place && !same_structure(recording.signature(), other->signature())) continue;
    Difference difference = Comparison(recording, other->signature()).difference();
    const bool is_nearer = nearest == nullptr || difference.distance < least.distance ||
                           (difference.distance == least.distance && other->serial() > nearest->serial());
    if (!is_nearer) continue;
    nearest = other;
    least = std::move(difference);
  }
  return nearest == nullptr ? "the cache has no trace like it" : least.text;
}

std::string explain_eviction(size_t capacity) {
  return fmt::format("its code was evicted from the cache, which holds {} traces; raise its capacity",
                     capacity);
}

std::string_view explain_generality(const Executable& executable) {
  return executable.pattern().is_exact() ? "; its operations need these sizes fixed, so each change compiles"
                                         : "; the sizes that have changed are symbolic from now on";
}

}  // namespace wootz::trace
