#pragma once

#include "compiler/ir/graph.hpp"
#include "runtime/program.hpp"

namespace wootz::codegen {

struct KernelCheck {
  runtime::Check::Kind kind = runtime::Check::Kind::index_out_of_range;
  ir::Origin origin = ir::Origin::none;
  std::string text;
};

// See runtime::Division.
struct KernelDivision {
  ir::Size units;
  ir::Size units_per_task;
  ir::Size most_parts;
};

// A kernel's code, and how to launch it.
struct GeneratedKernel {
  std::string label;                 // What it computes, as part of an identifier: "matmul_erf".
  std::string module;                // The innermost of the model's modules that contains all of it.
  std::vector<std::string> sources;  // A few lines of plain text on where it came from.
  std::string header;                // The template that it instantiates.
  // These name no node, so that equal kernels have equal text.
  std::string qualifiers;  // What comes before its name.
  std::string parameters;
  std::string body;
  runtime::Features features;  // Those that its template uses where a target has them, besides wider vectors.
  // The element types of the panels that it gives a CPU's register tile, such as "f32".
  std::vector<std::string_view> tile_loops;

  std::vector<ir::NodeId> buffers;  // Never views.
  std::vector<ir::Size> sizes;
  ir::Size tasks;
  ir::Size most_parts = 1;  // See runtime::Step.
  std::optional<KernelDivision> division;
  ir::Size scratch_bytes;
  std::vector<KernelCheck> checks;
};

}  // namespace wootz::codegen
