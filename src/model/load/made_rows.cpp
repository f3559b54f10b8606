#include "model/load/made_rows.h"

#include <cmath>
#include <cstring>

namespace octavo::model {
namespace {

using formats::ElementType;

// E4M3 has a sign, four bits of exponent with a bias of 7, and three of mantissa. It has a NaN, but no
// infinity.
constexpr std::array<float, 256> kFp8Values = [] {
  std::array<float, 256> values{};
  for (int bits = 0; bits < 128; ++bits) {
    const int exponent = bits >> 3, mantissa = bits & 7;
    const int steps = exponent == 0 ? mantissa : (8 + mantissa) << (exponent - 1);
    values[bits] = bits == 127 ? NAN : static_cast<float>(steps) / 512;
    values[128 + bits] = -values[bits];
  }
  return values;
}();

}  // namespace

Matrix from_fp8(const formats::Tensor& weights, const formats::Tensor& scales, Stack stack,
                std::array<int, 2> block) {
  Matrix matrix{ElementType::f32, stack.count * stack.rows, stack.columns, weights.data, {}, scales.data};
  const std::size_t down = (stack.rows + block[0] - 1) / block[0],
                    across = (stack.columns + block[1] - 1) / block[1];
  matrix.make_row = [=, levels = weights.data, type = scales.type, factors = scales.data](int row,
                                                                                          std::byte* out) {
    const std::size_t first_scale = (row / stack.rows * down + row % stack.rows / block[0]) * across;
    const std::byte* in = &levels[static_cast<std::size_t>(row) * stack.columns];
    for (int part = 0, column = 0; column < stack.columns; ++part) {
      float scale = 0;
      formats::to_floats(type, &factors[formats::byte_size(type, first_scale + part)], {&scale, 1});
      for (const int end = std::min(column + block[1], stack.columns); column < end; ++column) {
        const float value = kFp8Values[static_cast<int>(in[column])] * scale;
        std::memcpy(out + column * sizeof(float), &value, sizeof(float));
      }
    }
  };
  return matrix;
}

Matrix from_mxfp4(const formats::Tensor& blocks, const formats::Tensor& exponents, Stack stack) {
  Matrix matrix{ElementType::mxfp4, stack.count * stack.rows, stack.columns, blocks.data, {}, exponents.data};
  matrix.make_row = [count = std::size_t{1} * stack.columns / 32, pairs = blocks.data,
                     powers = exponents.data](int row, std::byte* out) {
    for (std::size_t block = row * count; block < (row + 1) * count; ++block) {
      const auto nibble = [&](int index) {
        return pairs[16 * block + index / 2] >> (index % 2 * 4) & std::byte{15};
      };
      *out++ = powers[block];
      for (int index = 0; index < 16; ++index) *out++ = nibble(index) | nibble(index + 16) << 4;
    }
  };
  return matrix;
}

Matrix from_transposed(const formats::Tensor& floats, Stack stack) {
  Matrix matrix{floats.type, stack.count * stack.rows, stack.columns, floats.data};
  matrix.make_row = [stack, size = formats::byte_size(floats.type, 1), data = floats.data](int row,
                                                                                           std::byte* out) {
    const std::size_t first =
        static_cast<std::size_t>(row / stack.rows) * stack.columns * stack.rows + row % stack.rows;
    for (std::size_t column = 0; column < static_cast<std::size_t>(stack.columns); ++column)
      std::memcpy(out + column * size, &data[(first + column * stack.rows) * size], size);
  };
  return matrix;
}

Matrix from_integers(const formats::IntegerMatrix& integers) {
  // The zero points must be hashed too. They lie beside the scales, in the same file.
  std::span<const std::byte> both = integers.scales.data;
  if (const std::span<const std::byte> zeros = integers.zero_points; !zeros.empty())
    both = {std::min(both.data(), zeros.data()),
            std::max(both.data() + both.size(), zeros.data() + zeros.size())};
  return {.type = integers.type,
          .rows = integers.rows,
          .columns = integers.columns,
          .data = integers.levels,
          .scales = both,
          .make_row = [integers](int row, std::byte* out) { integers.make_row(row, out); },
          .group = integers.group};
}

Matrix with_changed_rows(const Matrix& stored, int columns,
                         std::function<void(int row, std::vector<float>& values)> change) {
  Matrix matrix{ElementType::f32, stored.rows, columns, stored.data};
  matrix.scales = stored.scales;
  matrix.origin = stored.origin;
  matrix.make_row = [stored, change = std::move(change)](int row, std::byte* out) {
    std::vector<float> values(stored.columns);
    stored.read_floats(row, values.data());
    change(row, values);
    std::memcpy(out, values.data(), values.size() * sizeof(float));
  };
  return matrix;
}

}  // namespace octavo::model
