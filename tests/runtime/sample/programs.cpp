#include "programs.hpp"

#include <algorithm>

#include "runtime/cpu/thread_count.hpp"
#include "runtime/package/package.hpp"

namespace wootz::runtime {
namespace {

using Space = Buffer::Space;
enum Kernel : uint8_t { add, scale, check_below_ten };
enum Size : uint8_t { zero, three, six, seven, row_bytes, s0, all_bytes, remainder, is_six, is_not_six };

Array floats(const std::vector<float>& values, std::vector<int64_t> shape) {
  Array array = Array::allocate(DType::f32, std::move(shape));
  std::ranges::copy(values, array.mutable_elements<float>().begin());
  return array;
}

SizeRow constant(int64_t value) { return {SizeRow::Kind::constant, {}, value}; }
SizeRow operation(SizeOp op, Size a, Size b) { return {SizeRow::Kind::operation, op, a, b}; }
Port matrix(std::string name) {
  return {std::move(name), DType::f32, {{s0, 0, 1000, "s0"}, {three, 3, 3, "3"}}};
}

Step step(Kernel kernel, std::vector<uint32_t> buffers) {
  return {.kernel = kernel,
          .buffers = std::move(buffers),
          .sizes = {three},
          .tasks = s0,
          .scratch_bytes = row_bytes,
          .flops = all_bytes,
          .bytes = row_bytes,
          .checks = {{Check::Kind::index_out_of_range, 0}},
          .sources = {0},
          .shares = {{0, 1}}};
}

Entry with_sizes(Entry entry) {
  entry.sizes = {constant(0),
                 constant(3),
                 constant(6),
                 constant(7),
                 constant(12),
                 {SizeRow::Kind::input_extent, {}, 0, 0},
                 operation(SizeOp::multiply, s0, row_bytes),
                 operation(SizeOp::remainder, s0, seven),
                 operation(SizeOp::equal, remainder, six),
                 operation(SizeOp::equal, is_six, zero)};
  return entry;
}

Entry twice_sum_entry() {
  return with_sizes({.name = "twice_sum",
                     .inputs = {matrix("x"), matrix("y")},
                     .outputs = {matrix("result")},
                     .call_structure = "{}",
                     .guards = {{is_not_six, "s0 % 7 != 6", 0}},
                     .buffers = {{Space::input, 0},
                                 {Space::input, 1},
                                 {Space::arena, zero},
                                 {Space::output, 0},
                                 {Space::weight, 1}},
                     .arena_bytes = all_bytes,
                     .steps = {step(add, {0, 1, 2}), step(check_below_ten, {2}), step(scale, {2, 3, 4})}});
}

Entry add_into_entry() {
  Port x = matrix("x");
  x.mutated = true;
  return with_sizes({.name = "add_into",
                     .inputs = {x, matrix("y")},
                     .buffers = {{Space::input, 0}, {Space::input, 1}},
                     .steps = {step(add, {0, 1, 0})}});
}

Entry accumulate_entry() {
  Port x = matrix("x");
  x.axes[0] = {s0, 1, 1, "1"};
  return with_sizes(
      {.name = "accumulate",
       .inputs = {x},
       .outputs = {matrix("total")},
       .buffers = {{Space::input, 0}, {Space::state, 0}, {Space::output, 0}, {Space::weight, 1}},
       .steps = {step(add, {0, 1, 1}), step(scale, {1, 2, 3})}});
}

}  // namespace

Program sample_program(int mark) {
  return {.entries = {twice_sum_entry(), add_into_entry(), accumulate_entry()},
          .kernels = {"add", "scale", "check_below_ten"},
          .code = {{native_target(), read_file(mark == 1 ? KERNELS_1 : KERNELS_2)}},
          .weights = {Bytes::copy_of("odd"), floats({2}, {1}).bytes},
          .states = {{"total", DType::f32, {1, 3}, rows({1, 2, 3}).bytes}},
          .sources = {{"lookup", "aten.embedding.default", "table", "model.py:12"}}};
}

Program gate_program() {
  const Step wait = {.buffers = {0}, .tasks = 2};
  return {.entries = {{.name = "wait",
                       .inputs = {{"gate", DType::i64, {{1, 2, 2, "2"}}, true}},
                       .sizes = {constant(0), constant(2), constant(1000)},
                       .buffers = {{Space::input, 0}},
                       .steps = {wait, wait}}},
          .kernels = {"wait_at_gate"},
          .code = {{native_target(), read_file(KERNELS_1)}}};
}

void save_package(const Program& program, const std::string& path) {
  AtomicFile file(path);
  write_package(program, file);
  file.commit();
}

Context sample_context() { return Context(std::make_shared<Model>(sample_program())); }

Array rows(const std::vector<float>& values) { return floats(values, {std::ssize(values) / 3, 3}); }

std::vector<float> values_of(const Array& array) {
  return {array.elements<float>().begin(), array.elements<float>().end()};
}

ThreadCount::ThreadCount(int count) : previous_(thread_count()) { set_thread_count(count); }
ThreadCount::~ThreadCount() { set_thread_count(previous_); }

}  // namespace wootz::runtime
