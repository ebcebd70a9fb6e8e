#include "runtime/cuda/residents.hpp"

#include <algorithm>
#include <numeric>

namespace wootz::runtime::cuda {
namespace {

struct StepId {
  size_t entry;
  size_t step;
};

// Steps that must be on one device, because they share state, directly or through each other.
struct Group {
  std::vector<StepId> steps;
  std::vector<uint32_t> states;
  std::optional<Reason> verdict;
};

class Chooser {
 public:
  Chooser(const runtime::Program& program, const Budget& budget, Schedule& schedule)
      : program_(program), schedule_(schedule), room_(budget.bytes - schedule.working_bytes) {
    schedule.holds_weight.resize(program.cuda->weights.size());
    schedule.holds_state.resize(program.states.size());
    int64_t layers = 0;
    for (const Entry& entry : program.cuda->entries) {
      for (const Step& step : entry.steps) layers = std::max<int64_t>(layers, step.layer + 1);
    }
    first_layer_ = layers - std::min(layers, budget.layers.value_or(layers));
    if (room_ < 0) closed_ = Reason::no_workspace;
    if (budget.layers == 0) closed_ = Reason::layer_limit;
    group_by_state();
  }

  // From the last step to the first. Once one is turned away, no earlier one brings anything to the GPU.
  std::vector<std::optional<Reason>> choose(size_t entry) {
    std::vector<std::optional<Reason>> fixed(program_.entries[entry].steps.size(), closed_);
    if (closed_) return fixed;
    std::optional<Reason> full;
    for (size_t step = fixed.size(); step-- > 0;) {
      const StepId id = {entry, step};
      Group alone = {{id}};
      const std::vector<uint32_t> states = states_of(id);
      Group& group = states.empty() ? alone : groups_[leader(states[0])];
      if (!on_gpu(id).refusal.empty()) {
        fixed[step] = Reason::refused;
      } else if (!states.empty() || (full ? lacks_weights(id) : reads_weights(id))) {
        if (!group.verdict) group.verdict = full ? *full : admit(group);
        fixed[step] = group.verdict;
        if (group.verdict == Reason::no_room || group.verdict == Reason::layer_limit) full = group.verdict;
      }
    }
    return fixed;
  }

 private:
  const Step& on_gpu(StepId id) const { return program_.cuda->entries[id.entry].steps[id.step]; }

  std::vector<uint32_t> states_of(StepId id) const {
    const runtime::Entry& entry = program_.entries[id.entry];
    std::vector<uint32_t> states;
    for (const uint32_t buffer : entry.steps[id.step].buffers) {
      if (entry.buffers[buffer].space == Buffer::Space::state) states.push_back(entry.buffers[buffer].index);
    }
    return states;
  }

  std::vector<uint32_t> weights_of(StepId id) const {
    std::vector<uint32_t> weights;
    for_each_argument(on_gpu(id), [&](const Argument& argument) {
      if (argument.kind == Argument::Kind::weight) weights.push_back(argument.index);
    });
    return weights;
  }

  bool reads_weights(StepId id) const { return !weights_of(id).empty(); }
  bool lacks_weights(StepId id) const {
    return std::ranges::any_of(weights_of(id),
                               [&](uint32_t weight) { return !schedule_.holds_weight[weight]; });
  }

  uint32_t leader(uint32_t state) {
    while (leaders_[state] != state) state = leaders_[state] = leaders_[leaders_[state]];
    return state;
  }

  void group_by_state() {
    leaders_.resize(program_.states.size());
    std::iota(leaders_.begin(), leaders_.end(), 0);
    std::vector<std::pair<StepId, uint32_t>> users;
    for (size_t entry = 0; entry < program_.entries.size(); ++entry) {
      for (size_t step = 0; step < program_.entries[entry].steps.size(); ++step) {
        const std::vector<uint32_t> states = states_of({entry, step});
        for (const uint32_t state : states) leaders_[leader(state)] = leader(states[0]);
        if (!states.empty()) users.push_back({{entry, step}, states[0]});
      }
    }
    groups_.resize(leaders_.size());
    for (uint32_t state = 0; state < leaders_.size(); ++state) groups_[leader(state)].states.push_back(state);
    for (const auto& [id, state] : users) groups_[leader(state)].steps.push_back(id);
  }

  // Takes in all that the group needs, or nothing.
  Reason admit(const Group& group) {
    std::vector<uint32_t> weights;
    int64_t last_layer = -1;
    for (const StepId id : group.steps) {
      if (!on_gpu(id).refusal.empty()) return Reason::state_on_cpu;
      last_layer = std::max<int64_t>(last_layer, on_gpu(id).layer);
      for (const uint32_t weight : weights_of(id)) {
        if (!schedule_.holds_weight[weight]) weights.push_back(weight);
      }
    }
    if (last_layer >= 0 && last_layer < first_layer_) return Reason::layer_limit;
    std::ranges::sort(weights);
    weights.erase(std::unique(weights.begin(), weights.end()), weights.end());

    int64_t weight_bytes = 0;
    int64_t state_bytes = 0;
    for (const uint32_t weight : weights)
      weight_bytes += padded(std::ssize(program_.weights[program_.cuda->weights[weight].source]));
    for (const uint32_t state : group.states)
      state_bytes += padded(static_cast<int64_t>(program_.states[state].bytes()));
    if (weight_bytes + state_bytes > room_) return Reason::no_room;

    room_ -= weight_bytes + state_bytes;
    schedule_.weight_bytes += weight_bytes;
    schedule_.state_bytes += state_bytes;
    for (const uint32_t weight : weights) schedule_.holds_weight[weight] = true;
    for (const uint32_t state : group.states) schedule_.holds_state[state] = true;
    return Reason::on_gpu;
  }

  const runtime::Program& program_;
  Schedule& schedule_;
  int64_t room_;
  int64_t first_layer_ = 0;
  std::optional<Reason> closed_;   // Why no step at all can be on the GPU.
  std::vector<uint32_t> leaders_;  // For each state, one of its group.
  std::vector<Group> groups_;      // By their leaders.
};

}  // namespace

FixedSteps choose_residents(const runtime::Program& program, const Budget& budget, Schedule& schedule) {
  Chooser chooser(program, budget, schedule);
  FixedSteps fixed;
  for (size_t entry = 0; entry < program.entries.size(); ++entry) fixed.push_back(chooser.choose(entry));
  return fixed;
}

}  // namespace wootz::runtime::cuda
