#include <algorithm>

#include "compiler/ops/distance.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/operand.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;

// Like PyTorch, this uses a matmul if there are many points.
Results all_distances(AtenCall& c, double p, bool always_multiplies) {
  constexpr int64_t few_points = 25;
  const Value a = c.value("x1");
  const Value b = c.value("x2");
  const bool are_many = ir::always(ir::less(few_points, ir::max(a.extent(-2), b.extent(-2))));
  const bool multiplies = always_multiplies || (c.integer("compute_mode", 0) == 0 && are_many);
  return ops::convert(p == 2 && multiplies ? ops::all_distances_by_matmul(a, b) : ops::all_distances(a, b, p),
                      c.dtype());
}

Results distances_within(AtenCall& c) {
  return ops::convert(ops::distances_within(c.value("self"), c.real("p", 2), ir::product(c.type().shape)),
                      c.dtype());
}

Value vectors(AtenCall& c, AtenCall::Name name) { return ops::with_an_axis(operand(c, name)); }

Value finished(AtenCall& c, Value x) { return ops::reshape(ops::convert(x, c.dtype()), c.type().shape); }

Results cosine_similarity(AtenCall& c) {
  const auto in_own_dtype = [&](AtenCall::Name name) {
    const DType dtype = c.tensor(name).dtype();
    return ops::convert(vectors(c, name), is_float(dtype) ? dtype : c.dtype());
  };
  const Value a = in_own_dtype("x1");
  const Value b = in_own_dtype("x2");
  const int axis = c.axis("dim", std::max(a.rank(), b.rank()), 1);
  return finished(c, ops::cosine_similarity(a, b, axis, c.real("eps", 1e-8), c.dtype()));
}

constexpr Lowering distance_table[] = {
    {"cdist _cdist_forward",
     [](AtenCall& c) { return all_distances(c, c.real("p", 2), c.integer("compute_mode", 0) == 1); }},
    {"_euclidean_dist", [](AtenCall& c) { return all_distances(c, 2, true); }},
    {"pdist _pdist_forward", distances_within},
    {"pairwise_distance",
     [](AtenCall& c) {
       c.ignore({"keepdim"});
       return finished(c, ops::pairwise_distance(vectors(c, "x1"), vectors(c, "x2"), c.real("p", 2),
                                                 c.real("eps", 1e-6)));
     }},
    {"cosine_similarity", cosine_similarity},
};

}  // namespace

std::span<const Lowering> distance_lowerings() { return distance_table; }

}  // namespace wootz::pt2
