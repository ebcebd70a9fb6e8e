// A product in a kernel of our own, which reads the left operand through any strides. Each block takes a tile
// of the result. Where those are too few to fill the GPU, several blocks share the depth of each.

#include <algorithm>

#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/window_text.hpp"
#include "compiler/cuda/schedules/dense_product.hpp"
#include "compiler/cuda/schedules/epilogue_kernel.hpp"
#include "compiler/cuda/schedules/launch_sizes.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

namespace {

constexpr int lanes = 4;
constexpr int64_t enough_blocks = 2 * multiprocessors;

// The work of one block.
struct Tile {
  int rows;
  int columns;
  int threads;
  int64_t least_depth;  // For less, sharing out the depth costs more than it saves.
  std::string header;
  std::string function;
};

Tile register_tile(int rows, int columns, int thread_rows, int thread_columns) {
  return {.rows = rows,
          .columns = columns,
          .threads = rows / thread_rows * columns / thread_columns,
          .least_depth = 128,
          .header = "tiled_product.hpp",
          .function =
              fmt::format("TiledProduct<{}, {}, {}, {}>::run", rows, columns, thread_rows, thread_columns)};
}

Tile strip_tile(int rows, int64_t depth) {
  const auto threads = static_cast<int>(power_of_two_in(depth, 64, 256));
  return {.rows = rows,
          .columns = 32,
          .threads = threads,
          .least_depth = 512,
          .header = "few_rows.hpp",
          .function = fmt::format("multiply_few_rows<{}, {}>", rows, threads)};
}

bool are_whole_vectors(const Sizes& steps) {
  return std::ranges::all_of(steps, [](const Size& step) { return exact_quotient(step, lanes).has_value(); });
}

std::string marked(const std::string& address, bool is_aligned) {
  return is_aligned ? "aligned(" + address + ")" : address;
}

// A GPU divides 32-bit numbers much faster.
std::string_view position_type(const Size& extent) {
  return extent.range().max <= INT32_MAX ? "u32" : "Index";
}

class ProductKernel {
 public:
  ProductKernel(StepWriter& step, const Graph& graph, const fusion::Kernel& fused, const Product& product)
      : step_(step),
        writer_(step.new_kernel()),
        graph_(graph),
        fused_(fused),
        product_(product),
        left_(graph[fused.shape.leader()].operands[0]),
        right_(graph[fused.shape.leader()].operands[1]),
        batch_(ir::product(product.left_batch.extents)),
        rows_(ir::product(product.rows.extents)),
        depth_(ir::product(product.depth.extents)) {}

  void write(const RightLayout& right) && {
    const Tile tile = choose_tile();
    // It follows the sizes of each call, so one kernel suits a batch of one and a batch of hundreds.
    const Size parts = max(
        min(floor_divide(enough_blocks, max(count_of(tile), 1)), floor_divide(depth_, tile.least_depth)), 1);
    std::optional<Sums> sums;
    if (parts != 1) {
      // A GPU's budget is for the largest sizes, which may be those that need no parts.
      const Size most_blocks = min(enough_blocks, count_of(tile) * floor_divide(depth_, tile.least_depth));
      sums = place_sums(step_, graph_, fused_, parts * less(1, parts),
                        parts.is_static() ? 0 : most_blocks * tile.rows * tile.columns);
    }

    std::vector<std::string> sizes;
    for (const Size& size : {rows_, depth_, product_.columns, parts}) sizes.push_back(writer_.size(size));
    writer_.line("const ProductShape shape{{.rows = {}, .depth = {}, .columns = {}, .parts = {}}};", sizes[0],
                 sizes[1], sizes[2], sizes[3]);
    write_left();
    write_right(right);
    write_finish(sums);
    writer_.line("{}(shape, {}{{}}, left_row, left, right, finish);", tile.function,
                 count_type(product_.columns, lanes));
    step_.launch(std::move(writer_), tile.header,
                 {.blocks = count_of(tile) * parts, .threads = tile.threads});
    if (sums) write_epilogue_kernel(step_, graph_, fused_, *sums);
  }

 private:
  Size count_of(const Tile& tile) const {
    return batch_ * ceil_divide(rows_, tile.rows) * ceil_divide(product_.columns, tile.columns);
  }

  // Large tiles load least for each multiplication, but there must be enough of them.
  Tile choose_tile() const {
    if (has_few_rows(product_))
      return strip_tile(static_cast<int>(std::max<int64_t>(rows_.range().max, 1)), estimate(depth_));
    if (estimate(product_.columns) <= 16) return register_tile(128, 16, 4, 4);
    if (estimate(product_.columns) <= 32) return register_tile(128, 32, 8, 4);
    const Tile large = register_tile(128, 64, 8, 8);
    const bool pays = estimate(count_of(large)) >= enough_blocks && estimate(rows_) > large.rows / 2;
    return pays ? large : register_tile(64, 64, 8, 4);
  }

  // `base`, moved to a position along some axes.
  std::string moved(std::string base, const std::string& position, const Axes& axes) {
    const Axes merged = ir::product(axes.extents) == 0 ? Axes{} : coalesced(axes);
    std::vector<std::string> coordinates = coordinates_of(writer_, position, merged.extents);
    for (std::string& coordinate : coordinates) coordinate = fmt::format("Index{{{}}}", coordinate);
    return writer_.address(std::move(base), 0, coordinates, merged.strides);
  }

  // Whether each four elements along the depth are side by side, and aligned.
  bool left_has_vectors() const {
    const Axes depth = coalesced(product_.depth);
    if (depth.extents.empty() || depth.strides.back() != 1) return false;
    Sizes steps = depth.strides;
    steps.back() = depth.extents.back();
    return are_whole_vectors(steps) && are_whole_vectors(coalesced(product_.rows).strides) &&
           are_whole_vectors(coalesced(product_.left_batch).strides) &&
           are_whole_vectors({access_of(graph_[left_]).offset});
  }

  void write_padded_image() {
    const Access image = access_of(graph_[left_]);
    const Size& channels = product_.depth.extents.back();
    const bool has_vectors =
        are_whole_vectors({channels, image.offset, image.strides[0], image.strides[1], image.strides[2]});
    writer_.line("const PaddedImage image{{");
    writer_.size_fields({{"image_stride", image.strides[0]}, {"channels", channels}});
    write_window_axes(writer_, graph_, fused_.shape.leader());
    writer_.line("}};");
    writer_.line("const auto left_row = [&](u32 group, {} row) {{ return image.window(group, row); }};",
                 position_type(rows_));
    writer_.line("const auto left = [&](const PaddedImage::Window& window, Index first, Index end) {{");
    writer_.line("return image.read<{}, {}>({}, window, first, end);", position_type(depth_), has_vectors,
                 writer_.start_of(left_));
    writer_.line("}};");
  }

  void write_left() {
    if (has_padding(graph_[fused_.shape.leader()])) return write_padded_image();
    const std::string matrix = moved(writer_.start_of(left_), "batch", product_.left_batch);
    writer_.line("const auto left_row = [&](u32 batch, {} row) {{ return {}; }};", position_type(rows_),
                 moved(matrix, "row", product_.rows));
    const std::string element =
        fmt::format("[&]({} k) {{ return {}; }}", position_type(depth_), moved("row", "k", product_.depth));
    writer_.line("const auto left = [&](const {}* row, Index first, Index end) {{",
                 type_name(graph_[left_].type.dtype));
    writer_.line("return {}(first, end, {});", left_has_vectors() ? "load_along_depth" : "gather_along_depth",
                 element);
    writer_.line("}};");
  }

  void write_right(const RightLayout& layout) {
    const std::string matrix = moved(writer_.start_of(right_), "batch", product_.right_batch);
    const std::string panel = fmt::format("column / {}", panel_width);
    const std::string place = fmt::format("column % {}", panel_width);
    constexpr std::string_view line =
        "const auto right = [&](u32 batch, Index k, Index column) {{ return {}; }};";
    if (layout.is_paired) {
      const std::string address =
          writer_.address(matrix, 0, {panel, place, "k / 2", "k % 2"},
                          {layout.panel_stride.value(), 2, layout.depth_stride * 2, 1});
      return writer_.line(line, fmt::format("load_from_pairs({})", address));
    }
    const std::string address =
        layout.panel_stride
            ? writer_.address(matrix, 0, {panel, place, "k"}, {*layout.panel_stride, 1, layout.depth_stride})
            : writer_.address(matrix, 0, {"column", "k"}, {layout.column_stride, layout.depth_stride});
    const bool is_aligned = are_whole_vectors(coalesced(product_.right_batch).strides) &&
                            are_whole_vectors({access_of(graph_[right_]).offset, layout.depth_stride});
    const std::string count =
        layout.is_padded || are_whole_vectors({product_.columns})
            ? fmt::format("All<{}>{{}}", lanes)
            : fmt::format("Some<{0}>{{static_cast<int>(least<Index>(shape.columns - column, {0}))}}", lanes);
    const std::string loaded =
        layout.column_stride == 1
            ? fmt::format("load({}, {})", marked(address, is_aligned), count)
            : fmt::format("load_strided({}, {}, {})", address, writer_.size(layout.column_stride), count);
    writer_.line(line, graph_[right_].type.dtype == DType::f32 ? loaded : "convert<f32>(" + loaded + ")");
  }

  void write_finish(const std::optional<Sums>& sums) {
    const bool moves_columns = product_.batch_moves_columns && batch_ != 1;
    const bool is_aligned = !moves_columns || are_whole_vectors({product_.columns});
    writer_.line(
        "const auto finish = [&](const Share& share, Index row, Index column, Quad sums, auto n) {{");
    if (batch_ != 1) {
      writer_.line("{} += Index{{share.batch}} * {};", moves_columns ? "column" : "row",
                   writer_.size(moves_columns ? product_.columns : rows_));
    }
    const bool is_always_shared = sums && sums->parts.range().min > 0;
    if (sums) {
      const Matrix& matrix = sums->matrix;
      const std::string address =
          writer_.address("scratch_sums(call)", matrix.offset, {"Index{share.part}", "row", "column"},
                          {matrix.batch_stride, matrix.stride, 1});
      writer_.line("{}store({}, sums, n);", is_always_shared ? "" : "if (shape.parts > 1) return ",
                   marked(address, is_aligned));
    }
    if (!is_always_shared) write_epilogue(writer_, graph_, fused_, is_aligned ? lanes : 1);
    writer_.line("}};");
  }

  StepWriter& step_;
  Writer writer_;
  const Graph& graph_;
  const fusion::Kernel& fused_;
  const Product& product_;
  NodeId left_;
  NodeId right_;
  Size batch_;
  Size rows_;
  Size depth_;
};

}  // namespace

bool has_few_rows(const Product& product) {
  return ir::product(product.rows.extents).range().max <= most_few_rows;
}

void write_product_kernel(StepWriter& step, const Graph& graph, const fusion::Kernel& fused,
                          const Product& product, const RightLayout& right) {
  ProductKernel(step, graph, fused, product).write(right);
}

}  // namespace wootz::codegen::cuda
