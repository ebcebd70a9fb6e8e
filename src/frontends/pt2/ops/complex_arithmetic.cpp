#include "base/error.hpp"
#include "compiler/ops/elementary.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/complex.hpp"

// Making complex tensors, taking them apart, and their arithmetic.

namespace wootz::pt2 {
namespace {

using ops::Complex;
using ops::Value;

Complex operand_as_result(AtenCall& c, AtenCall::Name name = "self") {
  return complex_value(c, name, c.dtype());
}

// For a result that is a view in PyTorch and a copy here. The two are alike so long as neither is written.
Results copied_view(AtenCall& c, const std::vector<Value>& copies) {
  constexpr std::string_view reason =
      "it writes to a complex tensor, or to its view_as_real() or conj(), after that view was taken; clone "
      "the view first";
  std::vector<Tensor> results(copies.begin(), copies.end());
  for (const Tensor& result : results) result.refuse_writes(reason);
  for (const Part part : {Part::real, Part::imag}) part_of(c, "self", part).refuse_writes(reason);
  return results;
}

Results view_as_real(AtenCall& c) { return copied_view(c, {side_by_side(operand_as_result(c))}); }

Results conjugate_view(AtenCall& c) {
  const Complex z = conjugate(operand_as_result(c));
  return copied_view(c, {z.real, z.imag});
}

Results view_as_complex(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  require(x.rank() > 0 && x.shape().back() == 2, "its last axis must have the size 2");
  Layout layout = x.layout();
  const ir::Size step = layout.access.strides.back();
  layout.shape.pop_back();
  layout.access.strides.pop_back();
  const Tensor real = x.with_layout(layout);
  layout.access.offset = layout.access.offset + step;
  return std::vector{real, x.with_layout(layout)};
}

Results converted_to_complex(AtenCall& c) {
  require(c.result_meta().is_complex, "it discards an imaginary part; take `.real` first");
  return results_of(operand_as_result(c));
}

Results from_polar(AtenCall& c) {
  const Value angle = c.value("angle");
  return results_of(Complex{cos(angle), sin(angle)} * c.value("abs"));
}

// That operand, times `alpha`.
Complex second_term(AtenCall& c, AtenCall::Name name = "other") {
  const Complex term = operand_as_result(c, name);
  return c.has("alpha") ? term * operand_as_result(c, "alpha") : term;
}

Results divide_by_real(AtenCall& c) {
  require(!is_complex(c, "other"), "a complex divisor is not supported");
  return results_of(operand_as_result(c) / operand_as_result(c, "other").real);
}

template <Value (*function)(Value imag, Value real)>
Results of_both_parts(AtenCall& c) {
  const Complex z = operand_as_result(c);
  return function(z.imag, z.real);
}

constexpr Lowering complex_table[] = {
    {"complex:real", [](AtenCall& c) { return part_of(c, "self", Part::real).as_new_object(); }},
    {"complex:imag", [](AtenCall& c) { return part_of(c, "self", Part::imag).as_new_object(); }},
    {"complex:view_as_real", view_as_real},
    {"complex:view_as_complex", view_as_complex},
    {"complex:complex",
     [](AtenCall& c) -> Results { return ops::broadcast_together({c.value("real"), c.value("imag")}); }},
    {"complex:polar", from_polar},
    {"complex:_to_copy", converted_to_complex},
    {"complex:conj complex:_conj", conjugate_view},
    {"complex:conj_physical complex:_conj_physical",
     [](AtenCall& c) { return results_of(conjugate(operand_as_result(c))); }},
    {"complex:abs complex:absolute", of_both_parts<ops::hypot>},
    {"complex:angle", of_both_parts<ops::atan2>},
    {"complex:add", [](AtenCall& c) { return results_of(operand_as_result(c) + second_term(c)); }},
    {"complex:sub", [](AtenCall& c) { return results_of(operand_as_result(c) - second_term(c)); }},
    {"complex:rsub",
     [](AtenCall& c) { return results_of(operand_as_result(c, "other") - second_term(c, "self")); }},
    {"complex:mul",
     [](AtenCall& c) { return results_of(operand_as_result(c) * operand_as_result(c, "other")); }},
    {"complex:div", divide_by_real},
};

}  // namespace

std::span<const Lowering> complex_lowerings() { return complex_table; }

}  // namespace wootz::pt2
