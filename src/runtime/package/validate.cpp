#include "runtime/package/validate.hpp"

#include <utility>

#include "base/failure.hpp"
#include "runtime/cuda/program.hpp"

namespace wootz::runtime {
namespace {

void expect_valid(bool condition, std::string_view what) {
  if (!condition)
    fail(Failure::Kind::damaged_package, "the compiled model is damaged (bad {}); compile it again", what);
}

template <class Index, class Table>
bool indexes(Index index, const Table& table) {
  return std::cmp_greater_equal(index, 0) && std::cmp_less(index, std::size(table));
}

bool is_known(DType dtype) { return indexes(static_cast<size_t>(dtype), all_dtypes); }

bool is_source_or_none(int32_t source, const Program& program) {
  return source == -1 || indexes(source, program.sources);
}

bool is_valid(const SizeRow& row, int64_t position, const Entry& entry) {
  switch (row.kind) {
    case SizeRow::Kind::constant: return true;
    case SizeRow::Kind::input_extent:
      return indexes(row.a, entry.inputs) && indexes(row.b, entry.inputs[row.a].axes);
    case SizeRow::Kind::measured: return indexes(row.a, entry.measurements);
    case SizeRow::Kind::operation:
      return is_size_op(row.op) && row.a >= 0 && row.a < position && row.b >= 0 && row.b < position;
  }
  return false;
}

bool is_valid(const Buffer& buffer, const Entry& entry, const Program& program) {
  switch (buffer.space) {
    case Buffer::Space::input: return indexes(buffer.index, entry.inputs);
    case Buffer::Space::output: return indexes(buffer.index, entry.outputs);
    case Buffer::Space::weight: return indexes(buffer.index, program.weights);
    case Buffer::Space::state: return indexes(buffer.index, program.states);
    case Buffer::Space::arena: return indexes(buffer.index, entry.sizes);
  }
  return false;
}

void validate(const Port& port, const Entry& entry) {
  expect_valid(is_known(port.dtype), "dtype");
  for (const Axis& axis : port.axes)
    expect_valid(indexes(axis.size, entry.sizes) && axis.min <= axis.max, "axis");
  expect_valid(port.strides.empty() || port.strides.size() == port.axes.size(), "strides");
  for (const SizeId stride : port.strides) expect_valid(indexes(stride, entry.sizes), "size index");
}

void validate_sources(const std::vector<uint32_t>& sources, const std::vector<Share>& shares,
                      const Program& program) {
  for (const uint32_t source : sources) expect_valid(indexes(source, program.sources), "source index");
  for (const Share& share : shares)
    expect_valid(indexes(share.source, program.sources) && share.fraction >= 0 && share.fraction <= 1,
                 "share");
}

void validate(const Step& step, const Entry& entry, const Program& program) {
  expect_valid(indexes(step.kernel, program.kernels), "kernel index");

  for (const uint32_t buffer : step.buffers) expect_valid(indexes(buffer, entry.buffers), "buffer index");
  for (const SizeId size : step.sizes) expect_valid(indexes(size, entry.sizes), "size index");
  const Division division = step.division.value_or(Division{});
  for (const SizeId size : {step.tasks, step.most_parts.value_or(0), division.units, division.units_per_task,
                            division.most_parts, step.scratch_bytes, step.flops, step.bytes}) {
    expect_valid(indexes(size, entry.sizes), "size index");
  }
  for (const Check& check : step.checks) {
    expect_valid(is_source_or_none(check.source, program), "check");
  }
  validate_sources(step.sources, step.shares, program);
}

void validate(const Entry& entry, const Program& program) {
  for (const Port& port : entry.inputs) validate(port, entry);
  for (const Port& port : entry.outputs) validate(port, entry);
  for (int64_t i = 0; i < std::ssize(entry.sizes); ++i)
    expect_valid(is_valid(entry.sizes[i], i, entry), "size table");
  for (const Guard& guard : entry.guards) {
    expect_valid(indexes(guard.condition, entry.sizes) && is_source_or_none(guard.source, program), "guard");
  }
  for (const Buffer& buffer : entry.buffers) expect_valid(is_valid(buffer, entry, program), "buffer");
  expect_valid(indexes(entry.arena_bytes, entry.sizes), "arena size");
  for (const Step& step : entry.steps) validate(step, entry, program);
  uint32_t next_step = 0;
  for (const Measurement& m : entry.measurements) {
    expect_valid(m.step >= next_step && indexes(m.step, entry.steps) && entry.steps[m.step].body < 0 &&
                     indexes(m.buffer, entry.steps[m.step].buffers) && indexes(m.arena_bytes, entry.sizes) &&
                     is_source_or_none(m.source, program),
                 "measurement");
    next_step = m.step + 1;
  }
}

// Each body has one loop, so that loops form a tree. `depths` has how deep those in each earlier body lie.
int validate_loops(const Entry& entry, const Program& program, std::vector<int>& depths) {
  constexpr int deepest = 64;
  int depth = 0;
  for (const Step& step : entry.steps) {
    if (step.body == -1) continue;
    expect_valid(indexes(step.body, depths) && depths[step.body] < deepest, "loop");
    depth = std::max(depth, 1 + std::exchange(depths[step.body], deepest));
    const Entry& body = program.bodies[step.body];
    size_t extents = 0;
    for (const Port& input : body.inputs) extents += input.axes.size();
    expect_valid(step.buffers.size() == body.inputs.size() + 2 && step.sizes.size() >= extents &&
                     step.sizes.size() - extents <= body.inputs.size() && body.outputs.size() == 1,
                 "loop");
  }
  return depth;
}

void validate(const State& state) {
  expect_valid(is_known(state.dtype), "dtype");
  int64_t bytes = byte_size(state.dtype);
  for (const int64_t extent : state.shape) {
    expect_valid(extent >= 0 && !__builtin_mul_overflow(bytes, extent, &bytes), "state shape");
  }
  expect_valid(state.initial.size() == 0 || std::cmp_equal(bytes, state.initial.size()), "state size");
}

bool is_valid(const cuda::Argument& argument, const cuda::Step& step, const Entry& entry,
              const Program& program) {
  switch (argument.kind) {
    case cuda::Argument::Kind::buffer: return std::ranges::count(step.buffers, argument.index) > 0;
    case cuda::Argument::Kind::weight: return indexes(argument.index, program.cuda->weights);
    case cuda::Argument::Kind::scratch: return true;
    case cuda::Argument::Kind::size: return indexes(argument.index, entry.sizes);
  }
  return false;
}

bool is_valid(const cuda::CudnnCall& call) {
  const cuda::CudnnOperation& op = call.operation;
  size_t operands = 2;
  for (const cuda::CudnnPointwise one : op.epilogue) {
    if (one > cuda::CudnnPointwise::round) return false;
    operands += one < cuda::CudnnPointwise::relu ? 1 : 0;
  }
  const size_t tensors = call.tensors.size();
  const bool has_operands =
      op.kind == cuda::CudnnOperation::Kind::attention
          ? tensors == 4 || tensors == 5
          : op.kind == cuda::CudnnOperation::Kind::convolution && tensors == operands + 1;
  return has_operands;
}

bool has_valid_types(const cuda::Matmul& matmul) {
  if (matmul.dtype == DType::i8)
    return matmul.result_dtype == DType::i32 && !matmul.bias && matmul.activation == cuda::Activation::none;
  return (matmul.dtype == DType::f32 || is_half(matmul.dtype)) &&
         (matmul.result_dtype == DType::f32 || matmul.result_dtype == matmul.dtype) &&
         matmul.activation <= cuda::Activation::gelu_tanh;
}

void validate(const cuda::Step& step, const Entry& entry, const Program& program) {
  const auto expect_sizes = [&](std::initializer_list<SizeId> sizes) {
    for (const SizeId size : sizes) expect_valid(indexes(size, entry.sizes), "size index");
  };
  expect_sizes({step.scratch_bytes, step.flops, step.bytes});
  expect_valid(step.layer >= -1 && step.layer < INT32_MAX, "layer");
  validate_sources(step.sources, step.shares, program);
  for (const uint32_t buffer : step.results)
    expect_valid(std::ranges::count(step.buffers, buffer) > 0, "buffer index");
  uint32_t commands_before = 0;
  for (const cuda::Alternative& one : step.alternatives) {
    expect_valid(commands_before <= one.first && one.first <= one.end && one.end <= step.commands.size(),
                 "alternative");
    expect_sizes({one.applies});
    commands_before = one.end;
  }
  for_each_argument(step, [&](const cuda::Argument& argument) {
    expect_valid(is_valid(argument, step, entry, program), "argument");
  });
  for (const cuda::Command& command : step.commands) {
    if (const auto* launch = std::get_if<cuda::KernelLaunch>(&command)) {
      expect_valid(indexes(launch->kernel, program.cuda->kernels), "kernel index");
      expect_sizes({launch->blocks});
      for (const Check& check : launch->checks)
        expect_valid(is_source_or_none(check.source, program), "check");
    } else if (const auto* matmul = std::get_if<cuda::Matmul>(&command)) {
      expect_valid(has_valid_types(*matmul), "dtype");
      expect_sizes({matmul->batch, matmul->rows, matmul->depth, matmul->columns});
      for (const cuda::Matrix& matrix : {matmul->left, matmul->right, matmul->result})
        expect_sizes({matrix.offset, matrix.stride, matrix.batch_stride});
    } else if (const auto* call = std::get_if<cuda::CudnnCall>(&command)) {
      expect_valid(is_valid(*call), "call of cuDNN");
      expect_sizes({call->workspace_offset, call->workspace_bytes});
      for (const auto& tensor : call->tensors) {
        expect_valid(tensor.dtype == DType::f32 || is_half(tensor.dtype), "dtype");
        for (size_t axis = 0; axis < 4; ++axis)
          expect_sizes({tensor.offset, tensor.shape[axis], tensor.strides[axis]});
      }
    }
  }
}

bool is_valid(const cuda::Weight& weight, const Program& program) {
  const int64_t line_bytes = weight.line_bytes();
  if (!indexes(weight.source, program.weights)) return false;
  if (weight.last_columns > 16) return false;
  if (weight.is_paired && (!weight.has_16_bits || weight.depth % 2 != 0)) return false;
  const int64_t bytes = std::ssize(program.weights[weight.source]);
  if (weight.rounded_to != DType::f32)
    return is_half(weight.rounded_to) && weight.panels == 0 && weight.block == 0 && bytes % 4 == 0;
  if (weight.block != 0) {
    return weight.block % 4 == 0 && weight.depth > 0 && weight.depth <= bytes &&
           bytes % (16 * weight.packed_int8_depth()) == 0;
  }
  return weight.panels == 0 ||
         (weight.panels > 0 && weight.depth > 0 && bytes % line_bytes == 0 &&
          bytes / line_bytes % weight.panels == 0 && bytes / line_bytes / weight.panels % weight.depth == 0);
}

void validate_stretches(const cuda::Entry& on_gpu, const Entry& entry) {
  // A buffer that one stretch leaves to another may have to cross, so both devices must have it.
  constexpr size_t unused = SIZE_MAX;
  std::vector<size_t> users(on_gpu.slots.size(), unused);
  cuda::Stretch before;
  for (size_t i = 0; i < on_gpu.stretches.size(); ++i) {
    const cuda::Stretch& stretch = on_gpu.stretches[i];
    const auto follows = [](cuda::StepRange range, cuda::StepRange last, size_t steps) {
      return range.first == last.end && range.first <= range.end && range.end <= steps;
    };
    expect_valid(follows(stretch.on_cpu, before.on_cpu, entry.steps.size()) &&
                     follows(stretch.on_gpu, before.on_gpu, on_gpu.steps.size()),
                 "stretch");
    before = stretch;
    for_each_buffer(entry, on_gpu, stretch, Device::cuda, [&](uint32_t buffer) {
      expect_valid(indexes(buffer, on_gpu.slots), "buffer index");
      const Buffer::Space space = cuda::buffer_at(entry, buffer).space;
      expect_valid(space == Buffer::Space::weight || space == Buffer::Space::state ||
                       on_gpu.slots[buffer] != cuda::no_slot,
                   "slot");
      const size_t last_user = std::exchange(users[buffer], i);
      expect_valid(last_user == unused || last_user == i || indexes(buffer, entry.buffers), "stretch");
    });
  }
  expect_valid(before.on_cpu.end == entry.steps.size() && before.on_gpu.end == on_gpu.steps.size(),
               "stretch");
}

void validate(const cuda::Entry& on_gpu, const Entry& entry, const Program& program) {
  expect_valid(
      on_gpu.slots.size() == on_gpu.buffer_bytes.size() && on_gpu.slots.size() >= entry.buffers.size(),
      "list of buffers");
  for (const SizeId size : on_gpu.buffer_bytes) expect_valid(indexes(size, entry.sizes), "size index");
  for (const uint32_t slot : on_gpu.slots)
    expect_valid(slot == cuda::no_slot || indexes(slot, on_gpu.slots), "slot");
  for (const auto& [buffer, dtype] : on_gpu.narrow_buffers) {
    expect_valid(indexes(buffer, entry.buffers) && entry.buffers[buffer].space == Buffer::Space::arena &&
                     is_half(dtype),
                 "narrow buffer");
  }
  for (const cuda::Step& step : on_gpu.steps) validate(step, entry, program);
  validate_stretches(on_gpu, entry);
}

void validate(const cuda::Program& on_gpu, const Program& program) {
  expect_valid(on_gpu.entries.size() == program.entries.size(), "list of entry points");
  for (size_t i = 0; i < program.entries.size(); ++i)
    validate(on_gpu.entries[i], program.entries[i], program);
  for (const cuda::Weight& weight : on_gpu.weights) expect_valid(is_valid(weight, program), "weight");
  for (const cuda::Code& code : on_gpu.code) {
    expect_valid(!code.units.empty(), "code");
    for (const Bytes& unit : code.units) expect_valid(!code.is_ptx || unit.text().ends_with('\0'), "code");
    for (const cuda::Kernel& kernel : on_gpu.kernels)
      expect_valid(indexes(kernel.unit, code.units), "kernel index");
  }
}

}  // namespace

void validate(const Program& program) {
  expect_valid(!program.entries.empty(), "list of entry points");
  std::vector<int> depths;
  for (const Entry& body : program.bodies) {
    validate(body, program);
    depths.push_back(validate_loops(body, program, depths));
  }
  for (const Entry& entry : program.entries) {
    validate(entry, program);
    validate_loops(entry, program, depths);
  }
  for (const State& state : program.states) validate(state);
  if (program.cuda) validate(*program.cuda, program);
}

}  // namespace wootz::runtime
