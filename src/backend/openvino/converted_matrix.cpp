#include "backend/openvino/converted_matrix.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/half.h"

namespace octavo::openvino {
namespace {

using formats::ElementType;

constexpr int kStoredBlock = 32;  // The weights in a block of Q8_0 or Q4_0.

std::size_t value_bytes(MatrixFormat::Type type, std::size_t count) {
  constexpr std::array<std::size_t, 4> kBits{32, 16, 8, 4};
  return count * kBits[type] / 8;
}

// Clamps and rounds to the nearest integer, in a form that the compiler vectorises.
float level_of(float value, float least, float most) {
  constexpr float kRounder = 0x1.8p23F;
  return std::min(most, std::max(least, value)) + kRounder - kRounder;
}

float inverse_of(std::uint16_t scale) {
  const float value = base::half_to_float(scale);
  return value == 0 ? 0 : 1 / value;
}

// A NaN counts as the largest, so that it reaches the scale and is not hidden.
float largest_magnitude(std::span<const float> values) {
  std::int32_t bits = 0;
  for (const float value : values) bits = std::max(bits, std::bit_cast<std::int32_t>(value) & 0x7fffffff);
  return std::bit_cast<float>(bits);
}

std::uint16_t quantise_bytes(std::span<const float> values, std::byte* out) {
  const std::uint16_t scale = base::float_to_half(largest_magnitude(values) / 127);
  const float inverse = inverse_of(scale);
#pragma omp simd
  for (std::size_t i = 0; i < values.size(); ++i)
    out[i] = std::byte(static_cast<int>(level_of(values[i] * inverse, -127, 127)));
  return scale;
}

// Tries a few scales that map the largest weight to about -8, and takes the one with the least squared error.
std::uint16_t quantise_nibbles(std::span<const float> values, std::byte* out) {
  const float largest = largest_magnitude(values);
  const float extreme = std::ranges::count(values, largest) > 0 ? largest : -largest;
  std::uint16_t best = base::float_to_half(extreme / -8);
  float min_error = INFINITY;
  for (const float reach : {8.0F, 7.3F, 7.7F, 8.4F, 8.9F}) {
    const std::uint16_t scale = base::float_to_half(extreme / -reach);
    const float spacing = base::half_to_float(scale);
    const float inverse = inverse_of(scale);
    float error = 0;
#pragma omp simd reduction(+ : error)
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float miss = values[i] - spacing * level_of(values[i] * inverse, -8, 7);
      error += miss * miss;
    }
    if (error < min_error) std::tie(min_error, best) = std::pair(error, scale);
  }
  const float inverse = inverse_of(best);
  const auto nibble = [&](float value) { return static_cast<int>(level_of(value * inverse, -8, 7)) & 15; };
  for (std::size_t i = 0; i < values.size(); i += 2)
    *out++ = std::byte(nibble(values[i]) | nibble(values[i + 1]) << 4);
  return best;
}

// A block is a scale and its levels. Q4_0 has columns i and i + 16 in byte i, each with 8 added.
void copy_blocks(const model::Matrix& source, int row, std::byte* out, std::uint16_t* scales) {
  const std::size_t block_bytes = formats::byte_size(source.type, kStoredBlock);
  const std::byte* in = source.row(row);
  for (int block = 0; block < source.columns / kStoredBlock; ++block, in += block_bytes) {
    std::memcpy(&scales[block], in, 2);
    if (source.type == ElementType::q8_0) {
      out = std::copy_n(in + 2, kStoredBlock, out);
      continue;
    }
    const auto nibble = [&](int i) {
      return (in[2 + i % 16] >> (i / 16 * 4) ^ std::byte{8}) & std::byte{15};
    };
    for (int i = 0; i < kStoredBlock; i += 2) *out++ = nibble(i) | nibble(i + 1) << 4;
  }
}

void convert_row(std::span<const float> floats, const MatrixFormat& format, std::byte* out,
                 std::uint16_t* scales) {
  if (format.type == MatrixFormat::f32) std::memcpy(out, floats.data(), floats.size_bytes());
  if (format.type == MatrixFormat::f16)
    std::ranges::transform(floats, reinterpret_cast<std::uint16_t*>(out), base::float_to_half);
  for (std::size_t first = 0; format.is_integer() && first < floats.size(); first += format.group) {
    const auto quantise = format.type == MatrixFormat::i8 ? quantise_bytes : quantise_nibbles;
    *scales++ = quantise(floats.subspan(first, format.group), out + value_bytes(format.type, first));
  }
}

}  // namespace

const char* MatrixFormat::name() const { return std::array{"f32", "f16", "q8", "q4"}[type]; }

MatrixFormat choose_format(const model::Matrix& matrix, model::Role role, WeightMode mode) {
  const int columns = matrix.columns;
  if (mode == WeightMode::f32) return {MatrixFormat::f32, columns};
  if (mode == WeightMode::f16) return {MatrixFormat::f16, columns};
  if (mode != WeightMode::q8 && matrix.type == ElementType::q4_0) return {MatrixFormat::i4, kStoredBlock};
  if (mode == WeightMode::native) {
    if (matrix.type == ElementType::q8_0) return {MatrixFormat::i8, kStoredBlock};
    return {matrix.type == ElementType::f32 ? MatrixFormat::f32 : MatrixFormat::f16, columns};
  }
  // The LM head loses far more than other matrices in 4 bits, so it keeps 8.
  if (mode != WeightMode::q4 || role == model::Role::lm_head || columns % 2 != 0)
    return {MatrixFormat::i8, columns};
  for (const int group : {128, 64, 32}) {
    if (columns % group == 0) return {MatrixFormat::i4, group};
  }
  return {MatrixFormat::i4, columns};
}

std::size_t bytes_in(const MatrixFormat& format, const model::Matrix& matrix) {
  const std::size_t count = static_cast<std::size_t>(matrix.rows) * matrix.columns;
  return value_bytes(format.type, count) + (format.is_integer() ? count / format.group * 2 : 0);
}

ConvertedMatrix::ConvertedMatrix(const model::Matrix& source, const MatrixFormat& format,
                                 base::ThreadPool& pool) {
  const std::size_t row_bytes = value_bytes(format.type, source.columns);
  const std::size_t groups = format.is_integer() ? source.columns / format.group : 0;
  const bool keeps_blocks = format.group == kStoredBlock &&
                            ((source.type == ElementType::q8_0 && format.type == MatrixFormat::i8) ||
                             (source.type == ElementType::q4_0 && format.type == MatrixFormat::i4));
  values = base::LazyMemory(row_bytes * source.rows);
  scales.resize(groups * source.rows);
  base::RowBuffer<float> scratch(source.columns);
  scratch.reserve(pool.size());
  pool.run(source.rows, [&](int row, int thread) {
    std::byte* out = values.data() + row * row_bytes;
    if (keeps_blocks) return copy_blocks(source, row, out, scales.data() + row * groups);
    const std::span floats(scratch[thread], source.columns);
    std::vector<std::byte> made;
    formats::to_floats(source.type, source.read_row(row, made), floats);
    convert_row(floats, format, out, scales.data() + row * groups);
  });
}

}  // namespace octavo::openvino
