// The members of Tensor that copy, convert or update its elements.

#include "frontends/trace/ops/elementwise.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz {

using namespace trace;

namespace {

void update(const Tensor& target, Tensor (*operation)(const Operand&, const Operand&), const Operand& other) {
  fused(other.line, [&] {
    assign(target, operation({target, other.line}, other), other.line);
    return Tensor();
  });
}

}  // namespace

Tensor Tensor::clone(SourceLine line) const {
  return map<1>({"clone", [](const Application& a) { return a[0]; }}, {this}, *this, line);
}

Tensor Tensor::contiguous(SourceLine line) const {
  return check_usable(*this, line).contiguous ? *this : clone(line);
}

Tensor Tensor::to(DType dtype, SourceLine line) const {
  if (check_usable(*this, line).dtype == dtype) return *this;
  check_shape(shape(), dtype, line);
  return apply({"to", [](const Application& a) { return ops::convert(a[0], dtype_attribute(a)); }}, {this},
               {static_cast<int64_t>(dtype)}, line);
}

const Tensor& Tensor::copy_from(const Operand& source) const {
  assign(*this, tensor_beside(source, *this), source.line);
  return *this;
}

const Tensor& Tensor::operator+=(const Operand& other) const {
  update(*this, wootz::operator+, other);
  return *this;
}
const Tensor& Tensor::operator-=(const Operand& other) const {
  update(*this, wootz::operator-, other);
  return *this;
}
const Tensor& Tensor::operator*=(const Operand& other) const {
  update(*this, wootz::operator*, other);
  return *this;
}
const Tensor& Tensor::operator/=(const Operand& other) const {
  update(*this, wootz::operator/, other);
  return *this;
}

}  // namespace wootz
