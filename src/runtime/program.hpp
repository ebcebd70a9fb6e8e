#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/dtype.hpp"
#include "base/size_op.hpp"
#include "runtime/cpu/target.hpp"

// A compiled model as plain data: what the compiler makes, a package stores and the executor runs.

namespace wootz::runtime {

namespace cuda {
struct Program;
}

// An index into Entry::sizes.
using SizeId = uint32_t;

// One row of the table from which a call works out every size. Rows read only earlier rows.
struct SizeRow {
  enum class Kind : uint8_t {
    constant,      // a
    input_extent,  // axis b of input a
    operation,     // op applied to rows a and b
    measured,      // what measurement a finds
  };
  Kind kind = Kind::constant;
  SizeOp op = SizeOp::add;
  int64_t a = 0;
  int64_t b = 0;
};

// One axis of an input or output. It is static when min == max.
struct Axis {
  SizeId size = 0;
  int64_t min = 0;
  int64_t max = 0;   // INT64_MAX when unbounded.
  std::string text;  // "128", "s0" or "2*s0".
};

struct Port {
  std::string name;
  DType dtype = DType::f32;
  std::vector<Axis> axes;
  bool mutated = false;  // An input that the call writes to.
  // If PyTorch's results depend on them, the strides that an input must have, and where in its storage a
  // tensor of PyTorch's must start.
  std::vector<SizeId> strides;
  std::optional<int64_t> storage_offset;
};

// A condition on sizes that must be non-zero before any step runs.
struct Guard {
  SizeId condition = 0;
  std::string text;     // "s0 % 4 == 0", in the symbols that Axis::text uses.
  int32_t source = -1;  // Into Program::sources, or -1.
};

// A dense range of memory that steps read or write.
struct Buffer {
  enum class Space : uint8_t { input, output, weight, state, arena };
  Space space = Space::arena;
  // Into Entry::inputs, Entry::outputs, Program::weights or Program::states. For the arena, the SizeId of the
  // offset in bytes. An offset that depends on measurements is into the arena of the last of them.
  uint32_t index = 0;
};

// What an abi::Fault means.
struct Check {
  enum class Kind : uint8_t {
    index_out_of_range,  // Fault::value is the index, and Fault::limit the size of the axis.
    division_by_zero,
    assertion,
    assertion_on_integer,  // Fault::value is the number that it is about.
    assertion_on_real,     // Fault::value has the bits of that number, as a float64.
  };
  Kind kind = Kind::index_out_of_range;  // A package from a later release may have others.
  int32_t source = -1;                   // Into Program::sources, or -1.
  std::string text;                      // The model's own message, or empty.
};

// The part of a step's time that a profile puts down to one operation.
struct Share {
  uint32_t source = 0;  // Into Program::sources.
  float fraction = 0;
};

// The work of a step whose kernel can cut all of it into equal parts, wherever its tasks end.
struct Division {
  SizeId units = 0;           // Equal pieces of work, such as one row by one panel of columns.
  SizeId units_per_task = 0;  // In the largest task.
  SizeId most_parts = 0;      // More would take longer to hand out than to run.
};

// One kernel launch.
struct Step {
  uint32_t kernel = 0;  // Into Program::kernels.

  std::vector<uint32_t> buffers;     // Into Entry::buffers; they become abi::CpuCall::buffers.
  std::vector<SizeId> sizes;         // They become abi::CpuCall::sizes.
  SizeId tasks = 0;                  // May evaluate to 0.
  std::optional<SizeId> most_parts;  // Into which a task may be cut, so that many threads have equal shares.
  std::optional<Division> division;  // In place of that.
  SizeId scratch_bytes = 0;          // For each thread.
  SizeId flops = 0;                  // Of its matmul, convolution or attention; otherwise 0.
  SizeId bytes = 0;                  // Read and written.
  std::vector<Check> checks;
  std::vector<uint32_t> sources;  // Into Program::sources.
  std::vector<Share> shares;      // They add up to 1, if there are any.
  // Into Program::bodies, for a loop, which the executor runs in place of the kernel; or -1. Its buffers are
  // a bool that says whether it starts, the body's inputs, and the result. Its sizes are the extents of those
  // inputs, and then for each of the first few the offset in the result to which it is copied, and where the
  // body then finds it.
  int32_t body = -1;
  // Into Program::states. It may write any other state among its buffers.
  std::vector<uint32_t> read_only_states;
};

// A size that depends on data: the int64 that a step leaves in one of its buffers.
struct Measurement {
  uint32_t step = 0;
  uint32_t buffer = 0;  // Into Step::buffers.
  int64_t min = 0;
  int64_t max = 0;
  int32_t source = -1;     // Into Program::sources, or -1.
  SizeId arena_bytes = 0;  // Of the arena for the temporaries whose sizes it settles.
};

struct Entry {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::string call_structure;  // See ir::Graph::call_structure.
  std::vector<SizeRow> sizes;
  std::vector<Guard> guards;
  std::vector<Buffer> buffers;
  SizeId arena_bytes = 0;
  std::vector<Step> steps;
  std::vector<Measurement> measurements;  // In the order of their steps.
};

// An operation of the user's model.
struct Source {
  std::string name;      // "linear_3"
  std::string target;    // "aten.linear.default"
  std::string module;    // "encoder.layer.0.output.dense"
  std::string location;  // "model.py:12", or empty.
};

// A tensor that each context owns and calls update in place.
struct State {
  std::string name;
  DType dtype = DType::f32;
  std::vector<int64_t> shape;
  Bytes initial;  // Empty if it starts as zeros.

  size_t bytes() const {
    auto total = static_cast<size_t>(byte_size(dtype));
    for (const int64_t extent : shape) total *= static_cast<size_t>(extent);
    return total;
  }
};

// Every kernel for one target: a shared object with no undefined symbols.
struct Code {
  Target target = Target::x86_64;
  Bytes shared_object;
};

// Data that travels with a model, such as its tokenizer. The runtime never reads it.
struct Attachment {
  std::string name;
  Bytes bytes;
};

struct Program {
  std::vector<Entry> entries;
  // Of loops. Each has one step that runs it, in an entry point or a later body, and gives whether to run
  // again.
  std::vector<Entry> bodies;
  std::vector<std::string> kernels;  // Symbols of type abi::Kernel, the same in every Code.
  std::vector<Code> code;
  std::vector<Bytes> weights;
  std::vector<State> states;
  std::vector<Source> sources;
  std::vector<Attachment> attachments;
  std::shared_ptr<const cuda::Program> cuda;  // Its steps for a GPU, if it was compiled for one.
  // The targets of a package's code that only a later release can load. Saving drops them.
  std::vector<std::string> unknown_targets;
};

}  // namespace wootz::runtime
