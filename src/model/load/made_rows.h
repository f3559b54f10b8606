#pragma once

#include <array>

#include "formats/openvino_ir.h"
#include "model/weights.h"

// Matrices whose files do not hold their rows in one of the element types. Each row is made when it is
// read, so no copy of the whole matrix exists. The caller has checked the tensors' shapes.
namespace octavo::model {

// `count` matrices, which become one of count * rows.
struct Stack {
  int count, rows, columns;
};

// `weights` are E4M3, and are multiplied by the scale of their block of rows and columns.
Matrix from_fp8(const formats::Tensor& weights, const formats::Tensor& scales, Stack stack,
                std::array<int, 2> block);

// Byte j of a block holds its weights 2j and 2j + 1, and its exponent is in `exponents`.
Matrix from_mxfp4(const formats::Tensor& blocks, const formats::Tensor& exponents, Stack stack);

// `floats` are [count, columns, rows].
Matrix from_transposed(const formats::Tensor& floats, Stack stack);

Matrix from_integers(const formats::IntegerMatrix& integers);

// A float matrix with rows of `columns` values. `change` gets each row of `stored`, and leaves the new one.
Matrix with_changed_rows(const Matrix& stored, int columns,
                         std::function<void(int row, std::vector<float>& values)> change);

}  // namespace octavo::model
