#pragma once

#include "backend/cpu/kernels/elementwise.h"

// Prepares one attention head's query, key or value for attention in integers.
namespace octavo::cpu {
namespace {

// Applies an unnormalised Hadamard transform to one attention head's vector, in blocks of the largest power
// of two that divides `size`.
template <class S>
void hadamard_transform(float* head, int size) {
  using F = typename S::F;
  static constexpr std::uint32_t kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  for (int i = 0; i < size; i += S::kLanes) {
    F x = load<F>(head + i);
    OCTAVO_UNROLL for (int distance = 1; distance < S::kLanes; distance *= 2) {
      F partners;
      OCTAVO_UNROLL for (int lane = 0; lane < S::kLanes; ++lane) partners[lane] = x[lane ^ distance];
      // In the upper lane of each pair, this sets the sign bit.
      const auto signs = (load<typename S::U>(kLaneNumbers) & distance) * (0x80000000U / distance);
      x = partners + (F)((typename S::U)x ^ signs);
    }
    store(x, head + i);
  }
  for (int distance = S::kLanes; size % (2 * distance) == 0; distance *= 2) {
    for (int i = 0; i < size; i += S::kLanes) {
      if ((i & distance) != 0) continue;
      const F low = load<F>(head + i);
      const F high = load<F>(head + i + distance);
      store(low + high, head + i);
      store(low - high, head + i + distance);
    }
  }
}

template <class S>
[[gnu::flatten]] void rotate_blocks(const float* in, const float* factors, int factor_stride, int blocks,
                                    float* out) {
  using F = typename S::F;
  for (; blocks > 0; --blocks, in += kBlockColumns, factors += factor_stride, out += kBlockColumns) {
    OCTAVO_UNROLL for (int i = 0; i < kBlockColumns; i += S::kLanes)
        store(load<F>(in + i) * load<F>(factors + i), out + i);
    hadamard_transform<S>(out, kBlockColumns);
  }
}

template <class S>
void quantize_to_bytes(const float* in, int size, QuantisedVector* out) {
  using I = typename S::I;
  I bits{};  // Magnitudes are compared as integers, so that a NaN wins and shows in the scale.
  for (int i = 0; i < size; i += S::kLanes) bits = greater(bits, load<I>(in + i) & 0x7fffffff);
  const std::int32_t maximum = fold(bits, Greater{});
  const float largest = load<float>(&maximum);
  const float inverse = largest > kNegligible ? 127 / largest : 0;
  typename S::U sums{};
  for (int i = 0; i < size; i += S::kLanes) {
    const I levels = round_to_int<S>(load<typename S::F>(in + i) * inverse);
    S::store_bytes(levels, reinterpret_cast<std::int8_t*>(out + 1) + i);
    sums += (typename S::U)levels;
  }
  *out = {largest / 127, static_cast<std::int32_t>(fold(sums, Add{}) * -128U)};
}

// The vector's length becomes kLongest, so that the dot product of two such vectors fits in 31 bits. Each
// element is then about as exact as a float16, and an outlier more so.
template <class S>
void quantize_to_words(const float* in, int size, QuantisedVector* out) {
  constexpr float kLongest = 32760;
  constexpr float kShortest = 1e-15F;  // Below this length, the squares underflow.
  const float length = __builtin_sqrtf(sum_of_squares<S>(in, size));
  const float inverse = length > kShortest ? kLongest / length : 0;
  for (int i = 0; i < size; i += S::kLanes) {
    S::store_words(round_to_int<S>(load<typename S::F>(in + i) * inverse),
                   reinterpret_cast<std::int16_t*>(out + 1) + i);
  }
  *out = {length / kLongest, 0};
}

}  // namespace
}  // namespace octavo::cpu
