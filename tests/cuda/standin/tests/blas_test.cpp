#include <cublasLt.h>

#include "fixture.hpp"

namespace standin {
namespace {

using testing::ElementsAre;

class StandinBlas : public Standin {
 protected:
  void SetUp() override {
    Standin::SetUp();
    ASSERT_EQ(cublasLtCreate(&library), CUBLAS_STATUS_SUCCESS);
    cublasLtMatmulPreferenceCreate(&preference);
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    result = allocate(4 * sizeof(float));
  }

  struct Matrix {
    CUdeviceptr data;
    cublasLtMatrixLayout_t layout = nullptr;

    Matrix(CUdeviceptr start, int rows, int columns, int column_stride, cudaDataType type = CUDA_R_32F)
        : data(start) {
      cublasLtMatrixLayoutCreate(&layout, type, rows, columns, column_stride);
    }
    Matrix in_batch(int32_t count, int64_t stride) const {
      cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count);
      cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                       sizeof stride);
      return *this;
    }
    void* pointer() const { return reinterpret_cast<void*>(data); }
  };

  cublasStatus_t multiply(const Matrix& a, const Matrix& b, const Matrix& d) const {
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        library, operation, a.layout, b.layout, d.layout, d.layout, preference, 1, &choice, &found);
    if (status != CUBLAS_STATUS_SUCCESS) return status;
    const float one = 1;
    const float zero = 0;
    return cublasLtMatmul(library, operation, &one, a.pointer(), a.layout, b.pointer(), b.layout, &zero,
                          d.pointer(), d.layout, d.pointer(), d.layout, &choice.algo, nullptr, 0, stream);
  }

  cublasLtHandle_t library = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  CUdeviceptr result = 0;
};

TEST_F(StandinBlas, MultipliesColumnMajorMatrices) {
  const Matrix a(upload<float>({1, 2, -99, 3, 4}), 2, 2, 3);
  const Matrix b(upload<float>({5, 6, 7, 8}), 2, 2, 2);
  EXPECT_EQ(multiply(a, b, {result, 2, 2, 2}), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(download<float>(result, 4), ElementsAre(23, 34, 31, 46));

  const int32_t transposed = CUBLAS_OP_T;
  cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed);
  EXPECT_EQ(multiply(a, b, {result, 2, 2, 2}), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(download<float>(result, 4), ElementsAre(17, 39, 23, 53));
  EXPECT_EQ(standin_counts()->matmuls, 2);
}

TEST_F(StandinBlas, MultipliesBatchesOfNarrowFloats) {
  const CUdeviceptr bits = upload<uint16_t>({0x4000, 0x4200});  // 2 and 3 in float16, 2 and 32 in bfloat16.
  for (const auto& [type, second] : {std::pair(CUDA_R_16F, 6), std::pair(CUDA_R_16BF, 64)}) {
    EXPECT_EQ(multiply(Matrix(bits, 1, 1, 1, type).in_batch(2, 1), Matrix(bits, 1, 1, 1, type).in_batch(2, 0),
                       Matrix(result, 1, 1, 1).in_batch(2, 1)),
              CUBLAS_STATUS_SUCCESS);
    EXPECT_THAT(download<float>(result, 2), ElementsAre(4, second));
  }
}

TEST_F(StandinBlas, RoundsToTf32OnlyWhenAsked) {
  const Matrix a(upload<float>({1 + 0x1p-10F + 0x1p-12F}), 1, 1, 1);
  const Matrix one(upload<float>({1}), 1, 1, 1);
  multiply(a, one, {result, 1, 1, 1});
  EXPECT_THAT(download<float>(result, 1), ElementsAre(1 + 0x1p-10F + 0x1p-12F));
  cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F);
  multiply(a, one, {result, 1, 1, 1});
  EXPECT_THAT(download<float>(result, 1), ElementsAre(1 + 0x1p-10F));
}

TEST_F(StandinBlas, ChecksWhatItIsGiven) {
  const CUdeviceptr values = allocate(5 * sizeof(float));
  const Matrix square(values, 2, 2, 2);
  const Matrix to(result, 2, 2, 2);
  const int64_t too_wide = 1;
  EXPECT_EQ(
      cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &too_wide, sizeof too_wide),
      CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply({values, 2, 2, 1}, square, to), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply({values, 2, 1, 2}, square, to), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(square, square, square), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply({values, 2, 2, 2, CUDA_R_16F}, square, to), CUBLAS_STATUS_NOT_SUPPORTED);

  EXPECT_EQ(multiply({values + 4, 2, 2, 2}, square, to), CUBLAS_STATUS_NOT_SUPPORTED);
  const uint32_t alignment = 4;
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &alignment,
                                       sizeof alignment);
  EXPECT_EQ(multiply({values + 4, 2, 2, 2}, square, to), CUBLAS_STATUS_SUCCESS);
  EXPECT_OK(finish());

  EXPECT_EQ(multiply({values + 8, 2, 2, 2}, square, to), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(finish(), fails_with(CUDA_ERROR_ILLEGAL_ADDRESS, "cublasLtMatmul"));
}

}  // namespace
}  // namespace standin
