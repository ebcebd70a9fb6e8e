// The arithmetic of cublasLtMatmul.
#pragma once

#include <library_types.h>

#include <cstddef>
#include <cstdint>

namespace standin {

// A batch of column-major matrices. Distances count elements.
struct Layout {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t column_stride;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  size_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }

  // From the first element to the end of the last.
  size_t span_bytes() const {
    return ((batch - 1) * batch_stride + (columns - 1) * column_stride + rows) * element_bytes();
  }
};

struct Operand {
  const void* data;
  Layout layout;
  bool transposed = false;

  int64_t rows() const { return transposed ? layout.columns : layout.rows; }
  int64_t columns() const { return transposed ? layout.rows : layout.columns; }
};

// d = alpha a b + beta c, where c is not read if beta is zero.
struct Product {
  Operand a, b, c, d;
  float alpha;
  float beta;
  bool in_tf32;
};

void compute(const Product& product);

}  // namespace standin
