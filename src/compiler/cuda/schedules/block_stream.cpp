// Products of packed weights as streams: see kernels/block_stream.hpp. One row takes a single launch, whose
// blocks each make its records. More rows have theirs made by a launch before. A step has the kernels for
// every number of rows, and those that a call does not need get no blocks.

#include <algorithm>

#include "compiler/codegen/block_text.hpp"
#include "compiler/cuda/kernels/blocks/geometry.hpp"
#include "compiler/cuda/schedules/block_step.hpp"
#include "compiler/cuda/schedules/launch_sizes.hpp"

namespace wootz::codegen::cuda {

using namespace ir;
using namespace kernels::blocks;

namespace {

constexpr int stream_threads = block_warps * warp_threads;
// Of the 99 KB that every chip from sm_80 on gives a block, a little is for the prologue's sums.
constexpr int64_t most_stream_bytes = 98 << 10;
constexpr int64_t most_part_bytes = 32 << 10;

// How a kernel divides its work and its shared memory.
struct StreamPlan {
  int64_t height = 1;  // The most rows of a group.
  int64_t tasks = 0;
  int64_t shares = 1;  // The blocks of each group.
  int64_t slots = 2;   // Of each warp's ring.
  int64_t slot_bytes = 0;
  int64_t parts = 0;
  int64_t own_record_bytes = 0;

  int64_t part_bytes() const { return height * panel_width * int64_t{sizeof(float)}; }
  int64_t shared_bytes() const {
    return block_warps * slots * slot_bytes + parts * part_bytes() + own_record_bytes;
  }
};

class StreamSchedule {
 public:
  StreamSchedule(StepWriter& step, const BlockStep& blocks, int64_t most_rows)
      : step_(step),
        blocks_(blocks),
        products_(blocks.products()),
        rows_(blocks.rows()),
        most_rows_(most_rows) {}

  void write() {
    const int64_t experts = blocks_.experts();
    // While most rows have an expert to themselves, as one token's do, grouping them saves less than it
    // costs.
    int64_t most_single = blocks_.is_by_expert()
                              ? std::max({experts / 4, std::min(estimate(rows_, 1), experts), int64_t{1}})
                              : 1;
    const StreamPlan single = plan(1, std::clamp<int64_t>(estimate(rows_, 1), 1, most_single));
    if (single.shared_bytes() > most_stream_bytes) most_single = 0;
    if (occurs(0, most_single)) write_single_rows(single, between(0, most_single));
    if (!occurs(most_single, most_rows_)) return;

    // Experts' rows vary, so their groups leave some room.
    const int64_t most_in_one_band = std::max<int64_t>(band_rows, experts * band_rows * 3 / 4);
    const Size height = band_rows + less(most_in_one_band, rows_) * (rows_per_stream - band_rows);
    write_records(between(most_single, most_rows_), height);
    if (occurs(most_single, most_in_one_band))
      write_groups(band_rows, between(most_single, most_in_one_band));
    if (occurs(most_in_one_band, most_rows_))
      write_groups(rows_per_stream, between(most_in_one_band, most_rows_));
  }

 private:
  // Whether the rows may be more than `low` and at most `high`, and the condition that they are.
  bool occurs(int64_t low, int64_t high) const {
    return low < high && rows_.range().max > low && rows_.range().min <= high;
  }
  Size between(int64_t low, int64_t high) const {
    return less(low, rows_) * (high == INT64_MAX ? 1 : less_equal(rows_, high));
  }

  int64_t stretches_of(size_t product) const {
    return divide_up(blocks_.depth(), stretch_steps(products_[product].format));
  }

  // Products share records if they round the activations alike. This gives the first that has the same.
  size_t record_owner(size_t product) const {
    const auto rounding = [](const BlockStep::Product& of) {
      return std::pair(of.format.is_float(), of.format.is_nested);
    };
    return std::ranges::find(products_, rounding(products_[product]), rounding) - products_.begin();
  }
  // For each row, the bytes of the records that earlier products own.
  int64_t record_bytes_before(size_t product) const {
    int64_t bytes = 0;
    for (size_t i = 0; i < product; ++i)
      bytes += record_owner(i) == i ? stretches_of(i) * record_bytes_per_row : 0;
    return bytes;
  }

  // At most, for groups of this height.
  Size count_groups(const Size& height) const {
    const Size rows = most_rows_ == INT64_MAX ? rows_ : min(rows_, most_rows_);
    return min(rows, floor_divide(rows + (height - 1) * blocks_.experts(), height));
  }

  StreamPlan plan(int64_t height, int64_t typical_groups) const {
    StreamPlan plan = {.height = height};
    int64_t units = 0;
    int64_t longest_chain = 1;
    for (const auto [first, end] : blocks_.chains()) {
      plan.tasks += products_[first].panel_count();
      longest_chain = std::max(longest_chain, static_cast<int64_t>(end - first));
    }
    for (size_t i = 0; i < products_.size(); ++i) {
      units += products_[i].panel_count() * stretches_of(i);
      plan.slot_bytes = std::max<int64_t>(plan.slot_bytes, unit_bytes(products_[i].format));
    }

    // One row has a block on each multiprocessor, which leaves room for the next kernel to start. More rows
    // have two, to cover the wait for their records, and so do the lookups in a codebook.
    const int64_t resident = height == 1 && !products_[0].format.has_codebook() ? 1 : 2;
    const int64_t wave = divide_up(multiprocessors * resident, typical_groups);
    const int64_t most_tasks = (most_part_bytes / plan.part_bytes() - block_warps) / longest_chain;
    const int64_t fewest = divide_up(plan.tasks, most_tasks);
    const int64_t busy = std::max(divide_up(units, block_warps), fewest);
    plan.shares = std::min({wave * divide_up(fewest, wave), busy, plan.tasks});
    plan.parts = divide_up(plan.tasks, plan.shares) * longest_chain + block_warps;

    // Some 60 KB are then on their way to each multiprocessor, where 15 KB would just cover the latency of
    // idle memory.
    const int64_t ring_bytes = resident == 1 ? 7 << 10 : 5 << 10;
    plan.slots = std::clamp<int64_t>(ring_bytes / plan.slot_bytes, 2, 8);
    if (height == 1) plan.own_record_bytes = record_bytes_before(products_.size());
    while (plan.slots > 2 && plan.shared_bytes() > most_stream_bytes) --plan.slots;
    return plan;
  }

  static std::string format_name(size_t product) { return fmt::format("format{}", product); }

  // `records` are those of the first product, with room for so many rows.
  std::string records_of(Writer& writer, size_t product, const std::string& records, const Size& room) const {
    const int64_t before = record_bytes_before(record_owner(product));
    return before == 0 ? records : fmt::format("{} + {} * {}", records, writer.size(room), before);
  }

  void write_rounding(Writer& writer, int record_rows, const std::string& records, const Size& room,
                      std::string_view place) const {
    for (size_t i = 0; i < products_.size(); ++i) {
      if (record_owner(i) != i) continue;
      writer.line("blocks::write_records<{}, {}, {}>({}, {}, values);", format_name(i), blocks_.depth(),
                  record_rows, records_of(writer, i, records, room), place);
    }
  }

  // The groups of a share are neighbours in the grid, so that they find its weights in the cache.
  Writer start_kernel(const Size& groups) const {
    Writer writer = step_.new_kernel();
    for (size_t i = 0; i < products_.size(); ++i) write_format(writer, products_[i].format, format_name(i));
    writer.line("const auto groups = static_cast<u32>({});", writer.size(groups));
    writer.line("const Index group = blockIdx.x % groups;");
    writer.line("const Index share = blockIdx.x / groups;");
    return writer;
  }

  // Weights that depend on no kernel are fetched while the one before may still be running.
  bool fetches_early() const {
    const Graph& graph = blocks_.graph();
    return !blocks_.is_by_expert() && std::ranges::all_of(products_, [&](const BlockStep::Product& product) {
      return graph[source_of(graph, product.panels)].is<Constant>();
    });
  }

  void start_stream(Writer& writer, const StreamPlan& plan, std::string_view expert) const {
    writer.line("const blocks::Stream<{}, {}, {}, {}, {}, {}> stream(", blocks_.depth(), plan.height,
                plan.slots, plan.slot_bytes, plan.parts, products_.size());
    writer.line("    share * {0} / {1}, (share + 1) * {0} / {1}, {{", plan.tasks, plan.shares);
    int64_t first_task = 0;
    for (const auto [first, end] : blocks_.chains()) {
      for (size_t i = first; i < end; ++i) {
        writer.line("blocks::matrix_of<{}, {}>({}, {}, {}, {}),", format_name(i), blocks_.depth(),
                    writer.start_of(products_[i].panels), expert, products_[i].columns, first_task);
      }
      first_task += products_[first].panel_count();
    }
    writer.line("}});");
    if (plan.height == 1) blocks_.write_prefetches(writer);
    if (fetches_early()) writer.line("[[maybe_unused]] const Call call = begin(launch);");
  }

  // The kernel has declared the group's `rows`. `row` is the expression for the one at a `place` among them.
  void finish_stream(Writer&& writer, const StreamPlan& plan, const Size& groups,
                     const std::function<std::string(Writer&, size_t)>& records, std::string_view row) {
    for (size_t first = 0, end = 0; first < products_.size(); first = end) {
      while (end < products_.size() && products_[end].format == products_[first].format) ++end;
      writer.line("stream.multiply<{}, {}, {}>({}, rows);", format_name(first), first, end - 1,
                  records(writer, first));
    }
    writer.line("__syncthreads();");
    for (const BlockStep::Chain& chain : blocks_.chains()) {
      writer.line("stream.for_each_result<{}, {}>(rows, [&](int place, Index column, auto n, auto sums) {{",
                  count_type(products_[chain.first].columns, vector_lanes), chain.first);
      writer.line("[[maybe_unused]] const Index row = {};", row);
      std::vector<std::string> sums;
      for (size_t i = chain.first; i < chain.end; ++i)
        sums.push_back(fmt::format("sums({})", i - chain.first));
      blocks_.write_epilogue(writer, chain, sums);
      writer.line("}});");
    }
    const bool needs_more_registers = plan.height == rows_per_stream && products_.size() > 2;
    step_.launch(std::move(writer), "block_stream.hpp",
                 {.blocks = groups * plan.shares,
                  .threads = stream_threads,
                  .shared_bytes = static_cast<int>(plan.shared_bytes()),
                  .resident_blocks = needs_more_registers ? 1 : 2,
                  .begins_itself = fetches_early()},
                 fmt::format("stream{}", plan.height));
  }

  void write_single_rows(const StreamPlan& plan, const Size& is_used) {
    const Size groups = blocks_.is_by_expert() ? rows_ : 1;
    Writer writer = start_kernel(groups);
    writer.line("constexpr int rows = 1;");
    writer.line("[[maybe_unused]] const Index row = group;");
    start_stream(writer, plan, blocks_.is_by_expert() ? writer.constant(blocks_.expert_of_row(writer)) : "0");
    blocks_.write_values(writer, "share == 0");
    write_rounding(writer, 1, "stream.own_records()", 1, "0");
    writer.line("__syncthreads();");
    finish_stream(
        std::move(writer), plan, is_used * groups,
        [&](Writer& in, size_t product) { return records_of(in, product, "stream.own_records()", 1); },
        "group + place");
  }

  void declare_expert_groups(Writer& writer) const {
    std::vector<std::string> lists;
    for (const Size& offset : expert_lists_) lists.push_back(in_scratch(writer, "i32", offset));
    writer.line("const blocks::ExpertGroups sorted{{{}}};", joined(lists));
  }

  void write_records(const Size& is_used, const Size& height) {
    const Size most_groups = count_groups(band_rows);
    room_ = max(most_groups * band_rows, count_groups(rows_per_stream) * rows_per_stream);
    records_ = step_.reserve_scratch(room_ * record_bytes_before(products_.size()));
    if (blocks_.is_by_expert()) {
      for (const Size& length : {rows_, room_, most_groups, most_groups})
        expert_lists_.push_back(step_.reserve_scratch(length * sizeof(int32_t)));
      Writer sort = step_.new_kernel();
      declare_expert_groups(sort);
      sort.line("blocks::group_by_expert<{}>(sorted, {}, {}, {}, [&](Index row) {{", blocks_.experts(),
                sort.size(most_groups), sort.size(height), sort.size(rows_));
      sort.line("return {};", blocks_.expert_of_row(sort));
      sort.line("}});");
      step_.launch(std::move(sort), "block_stream.hpp", {is_used, 512}, "groups");
    }

    Writer writer = step_.new_kernel();
    for (size_t i = 0; i < products_.size(); ++i) {
      if (record_owner(i) == i) write_format(writer, products_[i].format, format_name(i));
    }
    if (blocks_.is_by_expert()) declare_expert_groups(writer);
    writer.line("const Index row = blockIdx.x;");
    blocks_.write_values(writer, "true");
    write_rounding(writer, band_rows, in_scratch(writer, "u8", records_), room_,
                   blocks_.is_by_expert() ? "sorted.places[row]" : "row");
    step_.launch(std::move(writer), "block_stream.hpp", {is_used * rows_, stream_threads}, "records");
  }

  void write_groups(int64_t height, const Size& is_used) {
    const bool by_expert = blocks_.is_by_expert();
    const Size groups = !by_expert && height == band_rows ? 1 : count_groups(height);
    // With few rows, some experts have none.
    const StreamPlan planned =
        plan(height, height == band_rows ? divide_up(blocks_.experts(), 2) : blocks_.experts());
    Writer writer = start_kernel(groups);
    if (by_expert) {
      declare_expert_groups(writer);
      writer.line("const int rows = sorted.sizes[group];");
      writer.line("if (rows == 0) return;");
    } else {
      writer.line("const auto rows = static_cast<int>(least<Index>({0} - group * {1}, {1}));",
                  writer.size(rows_), height);
    }
    start_stream(writer, planned, by_expert ? "sorted.experts[group]" : "0");
    const auto records = [&](Writer& in, size_t product) {
      return fmt::format("{} + group * {}", records_of(in, product, in_scratch(in, "u8", records_), room_),
                         height * stretches_of(product) * record_bytes_per_row);
    };
    const std::string place = fmt::format("group * {} + place", height);
    finish_stream(std::move(writer), planned, is_used * groups, records,
                  by_expert ? "sorted.rows[" + place + "]" : place);
  }

  StepWriter& step_;
  const BlockStep& blocks_;
  const std::vector<BlockStep::Product>& products_;
  const Size rows_;
  const int64_t most_rows_;

  // In scratch memory.
  Size room_;  // The places for rows among the records.
  Size records_;
  Sizes expert_lists_;  // Those of kernels::blocks::ExpertGroups.
};

}  // namespace

void write_streamed_products(StepWriter& step, const BlockStep& blocks, int64_t most_rows) {
  StreamSchedule(step, blocks, most_rows).write();
}

}  // namespace wootz::codegen::cuda
