#pragma once

#include "inspect/profile/benchmark.hpp"

// Where the time of a call goes (see docs/guides/debugging.md).

namespace wootz::inspect {

// In one call.
struct Cost {
  double seconds = 0;
  double flops = 0;
  double bytes = 0;

  static Cost of(const runtime::StepReport& step);
  Cost& operator+=(const Cost& other);
  friend Cost operator*(const Cost& cost, double fraction);
};

struct ProfileRow {
  std::string name;  // A kernel_label(), a module's path or "model.py:12". Empty: the model, or no line.
  Cost cost;
  size_t steps = 0;  // That it has a share in.
  // Into Program::sources, in increasing order: the operations that the cost is put down to. For a module,
  // only its own.
  std::vector<uint32_t> sources;

  // Only of a module, whose cost includes that of its children.
  int depth = 0;
  double own_seconds = 0;
};

struct Profile {
  Benchmark benchmark;
  Cost total;  // Of the steps, without copies between devices. Each table adds up to it.
  // Slowest first. The modules are a tree, in which each is followed by its children.
  std::vector<ProfileRow> kernels, modules, lines;
};

// The kernel's name. If the model has a GPU, its device comes first, as in "cuda: k3_add".
std::string kernel_label(const runtime::Program& program, const Benchmark& benchmark,
                         const runtime::StepReport& step);

Profile make_profile(const runtime::Program& program, Benchmark benchmark);
// Times the model first.
Profile profile(const std::shared_ptr<const runtime::Model>& model, BenchmarkOptions options);

// The paths of a module's ancestors and then its own, as parts of `path`: "a", "a.b". The model has none.
std::vector<std::string_view> module_ancestry(std::string_view path);

struct ProfileLayout {
  bool kernels = true;
  bool modules = true;
  bool lines = true;
  size_t most_rows = SIZE_MAX;  // In each table. The fastest are left out.
};

// Each ends with a newline and is safe to show on a terminal.
std::string describe(const runtime::Program& program, const Profile& profile, const ProfileLayout& layout);
std::string describe_as_json(const runtime::Program& program, const Profile& profile);
// In the trace event format that Perfetto opens: the steps end to end, inside their modules.
std::string describe_as_trace(const runtime::Program& program, const Profile& profile);

}  // namespace wootz::inspect
