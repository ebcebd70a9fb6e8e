#include "blas/product.hpp"

#include <vector>

#include "device/narrow_floats.hpp"

namespace standin {
namespace {

int64_t offset(const Operand& operand, int64_t item, int64_t row, int64_t column) {
  if (operand.transposed) std::swap(row, column);
  return item * operand.layout.batch_stride + column * operand.layout.column_stride + row;
}

float element(const Operand& operand, int64_t item, int64_t row, int64_t column) {
  const int64_t at = offset(operand, item, row, column);
  if (operand.layout.type == CUDA_R_32F) return static_cast<const float*>(operand.data)[at];
  const uint16_t bits = static_cast<const uint16_t*>(operand.data)[at];
  return operand.layout.type == CUDA_R_16F ? from_float16(bits) : from_bfloat16(bits);
}

// One matrix of the batch, column-major without gaps.
std::vector<float> factor(const Operand& operand, int64_t item, bool in_tf32) {
  std::vector<float> values;
  values.reserve(operand.rows() * operand.columns());
  for (int64_t column = 0; column < operand.columns(); ++column) {
    for (int64_t row = 0; row < operand.rows(); ++row) {
      const float value = element(operand, item, row, column);
      values.push_back(in_tf32 ? round_to_tf32(value) : value);
    }
  }
  return values;
}

}  // namespace

void compute(const Product& product) {
  const int64_t rows = product.d.rows();
  const int64_t depth = product.a.columns();
  auto* result = static_cast<float*>(const_cast<void*>(product.d.data));
  std::vector<double> sums;
  for (int64_t item = 0; item < product.d.layout.batch; ++item) {
    const std::vector<float> a = factor(product.a, item, product.in_tf32);
    const std::vector<float> b = factor(product.b, item, product.in_tf32);
    for (int64_t column = 0; column < product.d.columns(); ++column) {
      sums.assign(rows, 0);
      for (int64_t k = 0; k < depth; ++k) {
        const double weight = b[column * depth + k];
        for (int64_t row = 0; row < rows; ++row) sums[row] += a[k * rows + row] * weight;
      }
      for (int64_t row = 0; row < rows; ++row) {
        const float addend = product.beta == 0 ? 0 : product.beta * element(product.c, item, row, column);
        result[offset(product.d, item, row, column)] = product.alpha * static_cast<float>(sums[row]) + addend;
      }
    }
  }
}

}  // namespace standin
