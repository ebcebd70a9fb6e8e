#pragma once

#include "compiler/ops/complex.hpp"
#include "frontends/pt2/lowering.hpp"

// A complex tensor `z` is carried as two real tensors, named as by part_name(). `z` itself is never defined,
// so whatever does not know of this fails to find it. An operation gives two results for each complex one.

namespace wootz::pt2 {

// Whether an operand or a result of the node is complex.
bool has_complex_tensor(const FxNode& node, const FxGraph& graph);

// The node with that part in place of each complex tensor.
FxNode on_part(FxNode node, const FxGraph& graph, Part part);

// The arguments, with both parts in place of each complex tensor.
std::vector<Argument> with_parts(const std::vector<Argument>& arguments, const FxGraph& graph);

// Whether the node only moves or adds up elements, and so can work on each part by itself.
bool works_on_each_part(const FxNode& node, const FxGraph& graph);

bool is_complex(AtenCall& c, AtenCall::Name name);
// An alias.
const Tensor& part_of(AtenCall& c, AtenCall::Name name, Part part);
// A complex tensor or a real one, with parts of that dtype.
ops::Complex complex_tensor(AtenCall& c, const Argument& tensor, DType dtype);
// The same, or a number.
ops::Complex complex_value(AtenCall& c, AtenCall::Name name, DType dtype);
inline Results results_of(ops::Complex z) { return std::vector{z.real, z.imag}; }

}  // namespace wootz::pt2
