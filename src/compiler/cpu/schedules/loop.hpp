#pragma once

#include <map>

#include "compiler/codegen/loop_analysis.hpp"
#include "compiler/codegen/writer.hpp"
#include "compiler/cpu/schedules/row_memory.hpp"

// Kernels that are plain loops: pointwise operations, gathers and updates, with any reductions and scans
// along rows. loop.cpp makes every choice and loop_printer.cpp none. No choice here depends on the CPU or on
// the number of threads.

namespace wootz::codegen::cpu {

// The outer loops, whose iterations are divided among tasks.
struct TaskSplit {
  // What the outer loops hand to their body.
  enum class Body : uint8_t {
    vector,  // One vector. In a kernel with rows, each of its lanes is a row.
    line,    // A run of vectors along the lanes' axis, so that some work is done once for the run.
    row,     // One row, with the lanes along it.
    tile,    // A square in the last two axes, so that operands that are dense across the lanes can be
             // transposed.
  };
  Body body = Body::vector;
  LoopOrder axes;
  // Short axes that follow the lanes' axis in memory, such as an image's colours. Their loops are in the
  // body, so that a cache line is written all at once.
  LoopOrder short_axes;
  // How many neighbouring vectors of rows a body takes through its sweeps together.
  int64_t strip = 1;
  // In rows or tiles if the body is one, and otherwise in granules of the lanes' axis.
  ir::Size units_per_task;
  ir::Size count;
};

// Non-temporal stores for results that may be larger than the cache, and prefetching of inputs to match. The
// hardware's own prefetching stops at the end of each page.
struct Streaming {
  // The stores bypass the cache in calls in which the largest result has at least `min_bytes`.
  ir::Size result_bytes;
  int64_t min_bytes = 0;
  // Without rows: how many elements ahead of the lanes the inputs are prefetched.
  int64_t prefetch_distance = 0;
  // With rows: the next row is prefetched in so many parts, one in each sweep, so that memory is never idle.
  // Zero if there is only one row.
  size_t next_row_parts = 0;
};

// How a reduction or a scan combines its terms.
enum class Accumulation : uint8_t {
  sequential,   // One after another.
  blocked,      // In blocks, whose totals are then combined, which limits the rounding error of a long sum.
  interleaved,  // The same with two blocks at a time, which hides the latency of each step.
  // These are for a scan whose row lies along the lanes.
  parallel_scan,    // In a few steps for each vector.
  sequential_scan,  // One lane after another.
};

// The loops along a row.
struct RowSchedule {
  LoopOrder axes;
  ir::Size length;
  std::vector<Sweep> sweeps;
  std::map<ir::NodeId, Accumulation> accumulations;  // For each Reduce and Scan.
  std::vector<KeptValue> kept;
  ir::Size scratch_bytes;  // For those.
};

struct LoopSchedule {
  ir::Shape extents;                    // Of the loop nest.
  std::optional<size_t> lane_axis;      // The axis that is vectorised, if any can be.
  bool has_only_whole_vectors = false;  // Along that axis, on any CPU, so that the body needs no masked copy.
  TaskSplit tasks;
  std::optional<RowSchedule> rows;  // If the kernel reduces or scans.

  std::vector<ir::NodeId> hoisted;    // Loop invariants, computed before the loops.
  std::vector<ir::NodeId> tabulated;  // Costly functions of one 16-bit float, read from lookup tables.
  // Gathers and scatters whose indices are loaded and checked once, outside the loop along the lanes.
  std::vector<ir::NodeId> indexed_per_line;
  std::vector<ir::NodeId> indexed_per_strip;  // The same, for the vectors of a strip.
  std::vector<ir::NodeId> transposed;  // The operands of which each tile is transposed before it is used.
  std::optional<Streaming> streaming;
};

LoopSchedule schedule_loops(const ir::Graph& graph, const fusion::Kernel& kernel);
void write_loops(Writer& writer, const ir::Graph& graph, const fusion::Kernel& kernel,
                 const LoopSchedule& schedule);

}  // namespace wootz::codegen::cpu
