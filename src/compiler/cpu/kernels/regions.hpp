#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// Which results of a product one call of its kernel computes.
namespace wootz::kernels {

// A batch of results. A task is rows_per_task rows by block_width columns of one.
struct Grid {
  Index batch = 1;
  Index rows = 0;
  Index columns = 0;
  Index rows_per_task = 1;
  // A unit of the step's division is one row by so many panels: 1, or block_panels to keep rows whole.
  Index unit_panels = 1;
};

// Within the rows of one task, and at most block_panels wide.
struct Region {
  Index batch = 0;
  Index task_top = 0;  // The first row of that task.
  Index first_row = 0;
  Index rows = 0;
  Index first_panel = 0;
  Index panels = 0;
};

// The rows of a task are cut into strips of columns, and units are counted down one strip after another. A
// whole task is one region. A part is a range of units, so it may have several. The smaller the parts, the
// narrower the strips, so that each weight that a thread fetches still meets many rows.
//
// It is compiled once and not for each kernel.
class Regions {
 public:
  [[gnu::noinline]] Regions(Grid grid, Index parts, Index number)
      : grid_(grid),
        panels_(ceil_divide(grid.columns, panel_width)),
        across_(ceil_divide(panels_, grid.unit_panels)),
        block_(block_panels / grid.unit_panels),
        strip_(block_) {
    if (parts == 1) {
      start_task(number);
    } else {
      start_part(parts, number);
    }
    next_ = take();
  }

  // Goes on to the first region, or to the next. False if there is none.
  [[gnu::noinline]] bool advance() {
    if (is_last_) return false;
    own_ = next_;
    is_last_ = units_left_ < width();
    if (is_last_) units_left_ = units_;
    next_ = take();
    return own_.rows > 0;
  }

  WOOTZ_INLINE const Region& own() const { return own_; }
  WOOTZ_INLINE bool is_last() const { return is_last_; }
  // After the last it is the first of the next call, which may lie outside the grid.
  WOOTZ_INLINE const Region& next() const { return next_; }

 private:
  WOOTZ_INLINE Index height() const { return least(grid_.rows_per_task, grid_.rows - top_); }
  WOOTZ_INLINE Index width() const { return least(strip_, across_ - left_); }

  WOOTZ_INLINE void start_task(Index task) {
    const Index column_blocks = ceil_divide(panels_, block_panels);
    const Index row_blocks = ceil_divide(grid_.rows, grid_.rows_per_task);
    batch_ = task / column_blocks / row_blocks;
    top_ = task / column_blocks % row_blocks * grid_.rows_per_task;
    left_ = task % column_blocks * block_;
    units_ = grid_.rows_per_task * block_;
    units_left_ = height() * width();
  }

  WOOTZ_INLINE void start_part(Index parts, Index part) {
    const Index each = grid_.rows * across_;
    const Index all = grid_.batch * each;
    units_ = all / parts;
    while ((strip_ - 1) * abi::division_tolerance > units_) strip_ /= 2;

    const Index first = all * part / parts;
    batch_ = first / each;
    top_ = first % each / (grid_.rows_per_task * across_) * grid_.rows_per_task;
    const Index after_top = first % each - top_ * across_;
    left_ = after_top / (height() * strip_) * strip_;
    const Index in_strip = after_top - left_ * height();
    row_ = in_strip / width();
    // The part before leaves a row that it would have to cut.
    units_left_ = all * (part + 1) / parts - first + in_strip % width();
  }

  // As many whole rows of the strip as there are units for, or else several whole strips.
  WOOTZ_INLINE Region take() {
    const Index height = this->height();
    Index width = this->width();
    const Index widest = least(block_, across_ - left_);
    while (row_ == 0 && width < widest && least(width + strip_, widest) * height <= units_left_)
      width = least(width + strip_, widest);
    const Index rest = height - row_;
    const Index rows = rest * width <= units_left_ ? rest : units_left_ / width;
    const Index first_panel = left_ * grid_.unit_panels;
    const Region region{batch_, top_,        top_ + row_,
                        rows,   first_panel, least(width * grid_.unit_panels, panels_ - first_panel)};

    units_left_ -= rows * width;
    row_ += rows;
    if (row_ < height) return region;
    row_ = 0;
    left_ += width;
    if (left_ < across_) return region;
    left_ = 0;
    top_ += height;
    if (top_ < grid_.rows) return region;
    top_ = 0;
    ++batch_;
    return region;
  }

  Grid grid_;  // A copy, so that the compiler still knows the sizes in the caller's.
  Index panels_;
  // The widths of the grid, of a task and of a strip, in units.
  Index across_;
  Index block_;
  Index strip_;
  // Where the units that have not been taken start.
  Index batch_;
  Index top_;
  Index left_;
  Index row_ = 0;
  Index units_;  // About as many as a call has.
  Index units_left_;
  bool is_last_ = false;
  Region own_;
  Region next_;
};

}  // namespace wootz::kernels
