#include "base/error.hpp"
#include "compiler/ops/einsum.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/complex.hpp"
#include "frontends/pt2/ops/axis.hpp"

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

// `to` gives the tensor itself where nothing changes.
Results converted_or_itself(AtenCall& c) {
  c.ignore({"other"});
  const TensorMeta& before = c.meta("self");
  const bool stays = before.dtype == c.dtype() && before.device == c.result_meta().device;
  if (c.flag("copy") || !stays || !before.is_complex || !c.result_meta().is_complex)
    return converted_to_complex(c);
  return std::vector{part_of(c, "self", Part::real), part_of(c, "self", Part::imag)};
}

// In the shape of the result.
Results filled_with_complex(AtenCall& c, Complex z) {
  require(c.result_meta().is_complex, "it gives a real tensor; take `.real` first");
  c.ignore({"self", "size"});
  const ir::Shape shape =
      c.symbols().type(c.scope().meta(part_name(c.node().outputs[0].name, Part::real))).shape;
  return std::vector{broadcast_to(z.real, shape), broadcast_to(z.imag, shape)};
}

Complex real_number(AtenCall& c, double value) {
  return with_no_imaginary_part(c.builder().fill({c.dtype()}, value));
}

// Of real and complex tensors together.
Results mixed_cat(AtenCall& c) {
  std::vector<Value> reals;
  std::vector<Value> imags;
  for (const Argument& tensor : c.argument("tensors").items) {
    const Complex z = complex_tensor(c, tensor, c.dtype());
    reals.push_back(z.real);
    imags.push_back(z.imag);
  }
  const int axis = c.axis("dim", static_cast<int>(c.result_meta().sizes.size()), 0);
  return std::vector{concatenated(reals, axis, c.dtype()), concatenated(imags, axis, c.dtype())};
}

// That operand, times `alpha`.
Complex second_term(AtenCall& c, AtenCall::Name name = "other") {
  const Complex term = operand_as_result(c, name);
  return c.has("alpha") ? term * operand_as_result(c, "alpha") : term;
}

Results complex_quotient(AtenCall& c) {
  const Complex divisor = operand_as_result(c, "other");
  const bool is_real = !is_complex(c, "other") && c.argument("other").kind != Argument::Kind::complex;
  return results_of(is_real ? operand_as_result(c) / divisor.real : operand_as_result(c) / divisor);
}

Results complex_matmul(AtenCall& c, AtenCall::Name other) {
  return results_of(complex_product(operand_as_result(c), operand_as_result(c, other), ops::matmul));
}

Results complex_einsum(AtenCall& c) {
  const std::vector<Argument>& tensors = c.argument("tensors").items;
  require(tensors.size() == 2, "it is supported for two complex tensors, not {}", tensors.size());
  c.ignore({"path"});
  const auto times = [equation = c.text("equation", "")](Value a, Value b) {
    return ops::einsum(equation, {a, b});
  };
  return results_of(complex_product(complex_tensor(c, tensors[0], c.dtype()),
                                    complex_tensor(c, tensors[1], c.dtype()), times));
}

Results power_by_number(AtenCall& c) {
  const Argument& exponent = c.argument("exponent");
  require(exponent.name.empty() && exponent.kind != Argument::Kind::complex,
          "the exponent of a complex tensor must be a real number");
  return results_of(complex_power(operand_as_result(c), c.real("exponent")));
}

template <Complex (*function)(Complex)>
Results complex_function(AtenCall& c) {
  return results_of(function(operand_as_result(c)));
}

constexpr Lowering complex_table[] = {
    {"complex:real", [](AtenCall& c) { return part_of(c, "self", Part::real).as_new_object(); }},
    {"complex:imag", [](AtenCall& c) { return part_of(c, "self", Part::imag).as_new_object(); }},
    {"complex:view_as_real", view_as_real},
    {"complex:view_as_complex", view_as_complex},
    {"complex:complex",
     [](AtenCall& c) -> Results { return ops::broadcast_together({c.value("real"), c.value("imag")}); }},
    {"complex:polar", [](AtenCall& c) { return results_of(from_polar(c.value("abs"), c.value("angle"))); }},
    {"complex:_to_copy", converted_to_complex},
    {"complex:to complex:type_as", converted_or_itself},
    {"complex:zeros complex:zeros_like complex:new_zeros complex:empty complex:empty_like complex:new_empty",
     [](AtenCall& c) { return filled_with_complex(c, real_number(c, 0)); }},
    {"complex:ones complex:ones_like complex:new_ones",
     [](AtenCall& c) { return filled_with_complex(c, real_number(c, 1)); }},
    {"complex:full complex:full_like complex:new_full",
     [](AtenCall& c) { return filled_with_complex(c, operand_as_result(c, "fill_value")); }},
    {"complex:scalar_tensor", [](AtenCall& c) { return filled_with_complex(c, operand_as_result(c, "s")); }},
    {"complex:copy", [](AtenCall& c) { return filled_with_complex(c, operand_as_result(c, "src")); }},
    {"complex:cat complex:concat", mixed_cat},
    {"complex:where",
     [](AtenCall& c) {
       return results_of(select(c.value("condition"), operand_as_result(c), operand_as_result(c, "other")));
     }},
    {"complex:conj complex:_conj", conjugate_view},
    {"complex:conj_physical complex:_conj_physical", complex_function<ops::conjugate>},
    {"complex:abs complex:absolute", [](AtenCall& c) { return magnitude_of(operand_as_result(c)); }},
    {"complex:angle", [](AtenCall& c) { return phase_of(operand_as_result(c)); }},
    {"complex:add", [](AtenCall& c) { return results_of(operand_as_result(c) + second_term(c)); }},
    {"complex:sub", [](AtenCall& c) { return results_of(operand_as_result(c) - second_term(c)); }},
    {"complex:rsub",
     [](AtenCall& c) { return results_of(operand_as_result(c, "other") - second_term(c, "self")); }},
    {"complex:mul",
     [](AtenCall& c) { return results_of(operand_as_result(c) * operand_as_result(c, "other")); }},
    {"complex:div", complex_quotient},
    {"complex:reciprocal", [](AtenCall& c) { return results_of(real_number(c, 1) / operand_as_result(c)); }},
    {"complex:exp", complex_function<ops::complex_exp>},
    {"complex:log", complex_function<ops::complex_log>},
    {"complex:sqrt", complex_function<ops::complex_sqrt>},
    {"complex:square", [](AtenCall& c) { return results_of(complex_power(operand_as_result(c), 2)); }},
    {"complex:pow", power_by_number},
    {"complex:matmul", [](AtenCall& c) { return complex_matmul(c, "other"); }},
    {"complex:mm complex:bmm", [](AtenCall& c) { return complex_matmul(c, "mat2"); }},
    {"complex:einsum", complex_einsum},
};

}  // namespace

std::span<const Lowering> complex_lowerings() { return complex_table; }

}  // namespace wootz::pt2
