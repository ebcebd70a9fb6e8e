#include "compiler/ops/scan_loop.hpp"

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {

Values scan_loop(Builder& builder, const ScanLoop& scan, const ScanStep& step) {
  Values carried = scan.carried;
  for (const Type& type : scan.results)
    carried.push_back(builder.fill({type.dtype, joined({scan.length}, type.shape)}, 0));
  if (scan.length == 0) return carried;
  carried.push_back(builder.fill_size({}, 0));  // The position.

  const auto iterate = [&](Builder& body, const Values& before, const Values& seen) {
    const Value position = before.back();
    const auto here = [&](Value sequence) { return select_by_index(sequence, 0, {position}, false); };
    Values operands(before.begin(), before.begin() + std::ssize(scan.carried));
    for (size_t i = 0; i < seen.size(); ++i)
      operands.push_back(i < scan.sequences.size() ? gather(seen[i], here(seen[i])) : seen[i]);

    Values after = step(body, operands);
    require(after.size() + 1 == before.size(), "a step of a scan gives {} values, not {}", after.size(),
            before.size() - 1);
    for (size_t i = scan.carried.size(); i < after.size(); ++i)
      after[i] = scatter(before[i], here(before[i]), after[i], false);
    after.push_back(position + 1);
    return Iteration{after, after.back() < body.fill_size({}, scan.length)};
  };
  const Value starts = convert(builder.fill_size({}, less(0, scan.length)), DType::boolean);
  Values last = loop(starts, carried, joined(scan.sequences, scan.captured), iterate);
  last.pop_back();
  return last;
}

}  // namespace wootz::ops
