#include "backend/openvino/converted_matrix.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "backend/calibration/error_feedback.h"
#include "base/half.h"
#include "base/os/memory.h"
#include "formats/quantised.h"

namespace octavo::openvino {
namespace {

using calibration::nearest_level;
using formats::ElementType;
using formats::Run;

std::size_t value_bytes(MatrixFormat::Type type, std::size_t count) {
  constexpr std::array<std::size_t, 4> kBits{32, 16, 8, 4};
  return count * kBits[type] / 8;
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
    out[i] = std::byte(static_cast<int>(nearest_level(values[i] * inverse, -127, 127)));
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
      const float miss = values[i] - spacing * nearest_level(values[i] * inverse, -8, 7);
      error += miss * miss;
    }
    if (error < min_error) std::tie(min_error, best) = std::pair(error, scale);
  }
  const float inverse = inverse_of(best);
  const auto nibble = [&](float value) {
    return static_cast<int>(nearest_level(value * inverse, -8, 7)) & 15;
  };
  for (std::size_t i = 0; i < values.size(); i += 2)
    *out++ = std::byte(nibble(values[i]) | nibble(values[i + 1]) << 4);
  return best;
}

// Levels that start at zero are centred, so that they fit the signed type.
void copy_levels(std::span<const Run> runs, const MatrixFormat& format, ConvertedMatrix out) {
  constexpr int kHalf = Run::kSize / 2;
  const int centre = format.has_offsets && format.type == MatrixFormat::i4 ? 8 : 0;
  for (int first = 0; first < std::ssize(runs) * Run::kSize; first += kHalf) {
    const Run& run = runs[first / Run::kSize];
    const int half = first / kHalf % 2;
    const std::uint16_t scale =
        base::float_to_half(std::ldexp(base::half_to_float(run.scale), run.exponent - 127) *
                            static_cast<float>(run.factors[half]));
    const float minimum = base::half_to_float(run.min_scale) * static_cast<float>(run.min_factors[half]);
    const float offset = base::half_to_float(scale) * static_cast<float>(centre) - minimum;
    out.scales[first / format.group] = scale;
    if (format.has_offsets)
      out.offsets[first / format.group] = base::float_to_half(offset * static_cast<float>(format.group));
    const auto level = [&](int i) { return static_cast<std::byte>(run.levels[half * kHalf + i] - centre); };
    if (value_bytes(format.type, 2) == 2) {
      for (int i = 0; i < kHalf; ++i) *out.values++ = level(i);
    } else {
      for (int i = 0; i < kHalf; i += 2) *out.values++ = (level(i) & std::byte{15}) | level(i + 1) << 4;
    }
  }
}

// The narrowest format that holds the levels of a quantised matrix.
MatrixFormat stored_form(const model::Matrix& matrix) {
  using enum ElementType;
  const auto is_among = [&](std::initializer_list<ElementType> types) {
    return std::ranges::count(types, matrix.type) > 0;
  };
  const bool has_4_bits = is_among({q4_0, q4_1, q2_k, q3_k, q4_k, u4});
  const bool has_minimum = is_among({q4_1, q5_1, q2_k, q4_k, q5_k, u4, u8});
  const int block = is_among({q2_k, q3_k, q6_k, iq1_m, iq2_xs, iq2_s}) ? Run::kSize / 2 : Run::kSize;
  return {has_4_bits ? MatrixFormat::i4 : MatrixFormat::i8, matrix.group > 0 ? matrix.group : block, true,
          has_minimum};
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

MatrixFormat choose_format(const model::Linear& linear, model::Role role, const Settings& settings) {
  const model::Matrix& matrix = linear.weight;
  const WeightMode mode = settings.weights;
  const int columns = matrix.columns;
  const bool is_quantised = formats::block_elements(matrix.type) > 1;
  if (mode == WeightMode::f32 || (mode == WeightMode::native && matrix.type == ElementType::f32))
    return {MatrixFormat::f32, columns};
  if (mode == WeightMode::f16 || model::is_router(role) || (mode == WeightMode::native && !is_quantised))
    return {MatrixFormat::f16, columns};
  const bool wants_4_bits = mode == WeightMode::q4 && !model::needs_8_bits(role) && columns % 2 == 0;
  if (is_quantised && mode != WeightMode::q8) {
    const MatrixFormat stored = stored_form(matrix);
    const bool has_4_bits = value_bytes(stored.type, 2) == 1;
    // On an NPU, a GGUF file's small blocks are slower than 8 bits with a scale for each row.
    if (mode == WeightMode::native || (matrix.group > 0 && !wants_4_bits) ||
        (has_4_bits && (matrix.group > 0 || wants_4_bits || !settings.uses_npu())))
      return stored;
  }
  if (!wants_4_bits) return {MatrixFormat::i8, columns};
  for (const int group : {128, 64, 32}) {
    if (columns % group == 0) return {MatrixFormat::i4, group};
  }
  return {MatrixFormat::i4, columns};
}

std::size_t bytes_in(const MatrixFormat& format, const model::Matrix& matrix) {
  const std::size_t count = static_cast<std::size_t>(matrix.rows) * matrix.columns;
  const std::size_t group_bytes = format.has_offsets ? 4 : format.is_integer() ? 2 : 0;
  return value_bytes(format.type, count) + count / format.group * group_bytes;
}

ConvertedMatrix convert_matrix(const model::Matrix& source, const MatrixFormat& format,
                               base::ThreadPool& pool, const ConvertedMatrix& out) {
  const std::size_t groups = source.columns / format.group;
  base::RowBuffer<float> floats(source.columns);
  std::vector<std::vector<Run>> runs(pool.size(), std::vector<Run>(source.columns / Run::kSize));
  floats.reserve(pool.size());
  const auto at_row = [&](int row) {
    return ConvertedMatrix{out.values + row * value_bytes(format.type, source.columns),
                           format.is_integer() ? out.scales + row * groups : nullptr,
                           format.has_offsets ? out.offsets + row * groups : nullptr};
  };
  pool.run(source.rows, [&](int row, int thread) {
    const ConvertedMatrix own = at_row(row);
    std::vector<std::byte> made;
    if (format.keeps_levels) {
      formats::to_runs(source.type, source.read_row(row, made), runs[thread]);
      return copy_levels(runs[thread], format, own);
    }
    const std::span values(floats[thread], source.columns);
    source.read_floats(row, values.data());
    convert_row(values, format, own.values, own.scales);
  });
  return at_row(source.rows);
}

}  // namespace octavo::openvino
