#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/half.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// One block of kBlockColumns floats, held in vector registers.
template <class S>
struct LoadedBlock {
  using F = typename S::F;
  using I = typename S::I;
  static constexpr int kParts = kBlockColumns / S::kLanes;
  F parts[kParts];

  OCTAVO_INLINE explicit LoadedBlock(const float* in) {
    OCTAVO_UNROLL for (int p = 0; p < kParts; ++p) parts[p] = load<F>(in + p * S::kLanes);
  }

  // Magnitudes are compared as integers, so that a NaN wins and shows in the scale instead of vanishing.
  OCTAVO_INLINE float largest_magnitude() const {
    I largest{};
    OCTAVO_UNROLL for (int p = 0; p < kParts; ++p) largest = greater(largest, (I)parts[p] & 0x7fffffff);
    const std::int32_t bits = fold(largest, Greater{});
    return load<float>(&bits);
  }
};

// A block whose largest magnitude is at most this is quantised to zeros, since its inverse scale might
// overflow.
inline constexpr float kNegligible = 1e-30F;

// Quantises activations to 8 bits. Each block is a long chain of dependent instructions, so a batch of blocks
// goes through each stage together to hide their latency.
template <class S>
void quantize(const float* in, int count, ActivationBlock* out, int out_stride) {
  using F = typename S::F;
  using U = typename S::U;
  constexpr int kBatch = 16;
  for (int left = count / kBlockColumns; left > 0; left -= kBatch) {
    const int blocks = lesser(left, kBatch);
    float scales[kBatch] = {}, inverses[kBatch];
    for (int b = 0; b < blocks; ++b) scales[b] = LoadedBlock<S>(in + b * kBlockColumns).largest_magnitude();
    for (int b = 0; b < blocks; b += S::kLanes) {
      const F largest = load<F>(scales + b);
      store(largest > kNegligible ? 127.0F / largest : F{}, inverses + b);
      store(largest / 127.0F, scales + b);
    }
    for (int b = 0; b < blocks; ++b, in += kBlockColumns, out += out_stride) {
      const LoadedBlock<S> block(in);
      U sums{};  // The low 16 bits sum the block's first half, and the high 16 bits its second half.
      OCTAVO_UNROLL for (int p = 0; p < block.kParts; ++p) {
        const auto rounded = round_to_int<S>(block.parts[p] * inverses[b]);
        S::store_bytes(rounded, out->values + p * S::kLanes);
        sums += (U)rounded << (2 * p / block.kParts * 16);
      }
      const std::uint32_t both = fold(sums, Add{});
      const int first_half = static_cast<std::int16_t>(both);
      const int sum = first_half + static_cast<std::int16_t>((both - first_half) >> 16U);
      out->scale = scales[b];
      out->byte_offset = -128 * sum;
      out->half_offset = -128 * first_half;
      out->nibble_offset = -8 * sum;
      out->total = scales[b] * static_cast<float>(sum);
    }
  }
}

// Quantises one block of weights to 4 bits. The weight of largest magnitude maps to about -8, the one level
// with no positive counterpart. Several such mappings are tried, each with its least-squares scale, and the
// best fit wins. The fit counts errors in large weights more.
template <class S>
float quantize_nibbles(const float* in, std::int8_t* out) {
  using F = typename S::F;
  const LoadedBlock<S> block(in);
  const float largest = block.largest_magnitude();
  if (!(largest > kNegligible)) {
    std::memset(out, 0, kBlockColumns);
    return largest;
  }
  F maxima = block.parts[0];
  OCTAVO_UNROLL for (int p = 1; p < block.kParts; ++p) maxima = greater(maxima, block.parts[p]);
  const float inverse = (fold(maxima, Greater{}) == largest ? -1.0F : 1.0F) / largest;
  const auto levels = [&](int p, float peak_level) {
    const F rounded = block.parts[p] * inverse * peak_level + kRounder - kRounder;
    return greater(lesser(rounded, splat<F>(7.0F)), splat<F>(-8.0F));
  };

  constexpr float kPeakLevels[] = {8.0F, 7.0F, 7.4F, 7.7F, 8.3F, 8.6F};
  constexpr float kMinImportance = 0.1F;  // Lets errors in weights near zero still count.
  float best_fit = -1, best_peak_level = 0, best_scale = 0;
  for (const float peak_level : kPeakLevels) {
    WideSum<S> products, squares;
    OCTAVO_UNROLL for (int p = 0; p < block.kParts; ++p) {
      const F unit = block.parts[p] * inverse;
      const F level = levels(p, peak_level);
      const F weighted = level * (unit * unit + kMinImportance);
      products.parts[p % products.kParts] += weighted * unit;
      squares.parts[p % squares.kParts] += weighted * level;
    }
    const float product = products.total();
    const float scale = product / squares.total();
    const bool better = scale * product > best_fit;
    best_peak_level = better ? peak_level : best_peak_level;
    best_scale = better ? scale : best_scale;
    best_fit = better ? scale * product : best_fit;
  }
  OCTAVO_UNROLL for (int p = 0; p < block.kParts; ++p) {
    S::store_bytes(round_to_int<S>(levels(p, best_peak_level)), out + p * S::kLanes);
  }
  return best_scale / inverse;
}

template <class S>
OCTAVO_INLINE float sum_of_squares(const float* in, int count) {
  WideSum<S> squares;
  for (int i = 0; i < count; i += 16) {
    OCTAVO_UNROLL for (int p = 0; p < squares.kParts; ++p) {
      const auto value = load<typename S::F>(in + i + p * S::kLanes);
      squares.parts[p] = S::fma(value, value, squares.parts[p]);
    }
  }
  return squares.total();
}

template <class S>
void rms_norm(const float* in, const float* weights, int count, int size, float epsilon, float* out) {
  using F = typename S::F;
  const float factor =
      1.0F / __builtin_sqrtf(sum_of_squares<S>(in, count) / static_cast<float>(size) + epsilon);
  for (int i = 0; i < count; i += S::kLanes) store(load<F>(in + i) * factor * load<F>(weights + i), out + i);
}

template <class S>
void layer_norm(const float* in, const float* weights, const float* biases, int count, int size,
                float epsilon, float* out) {
  using F = typename S::F;
  WideSum<S> sum;
  for (int i = 0; i < count; i += 16) {
    OCTAVO_UNROLL for (int p = 0; p < sum.kParts; ++p) sum.parts[p] += load<F>(in + i + p * S::kLanes);
  }
  const float mean = sum.total() / static_cast<float>(size);
  for (int i = 0; i < count; i += S::kLanes) store(load<F>(in + i) - mean, out + i);
  for (int i = size; i < count; ++i) out[i] = 0;
  const float factor =
      1.0F / __builtin_sqrtf(sum_of_squares<S>(out, count) / static_cast<float>(size) + epsilon);
  for (int i = 0; i < count; i += S::kLanes)
    store(S::fma(load<F>(out + i) * factor, load<F>(weights + i), load<F>(biases + i)), out + i);
}

template <class S>
OCTAVO_INLINE typename S::F one_plus_exp(typename S::F x) {
  constexpr float kMaxExponent = 88.0F;  // Keeps exp within a float's range.
  return exp<S>(lesser(splat<typename S::F>(kMaxExponent), x)) + 1.0F;
}

template <class S>
void sigmoid_gate(float* gates, const float* up, int count) {
  using F = typename S::F;
  for (int i = 0; i < count; i += S::kLanes)
    store(load<F>(up + i) / one_plus_exp<S>(-load<F>(gates + i)), gates + i);
}

// Both activations are x * sigmoid(a): for SiLU a is x, and for GELU's tanh approximation it is twice the
// argument of the tanh.
template <class S, bool kIsGelu>
OCTAVO_INLINE typename S::F activate(typename S::F x) {
  constexpr float kGeluLinear = 1.5957691216F;  // 2 * sqrt(2 / pi)
  constexpr float kGeluCubic = 0.0713548163F;   // 0.044715 * kGeluLinear
  return x / one_plus_exp<S>(-(kIsGelu ? x * (x * x * kGeluCubic + kGeluLinear) : x));
}

template <class S, bool kIsGelu>
void gate(float* gates, const float* up, int count) {
  using F = typename S::F;
  for (int i = 0; i < count; i += S::kLanes)
    store(activate<S, kIsGelu>(load<F>(gates + i)) * load<F>(up + i), gates + i);
}

template <class S>
void plain_gelu(float* out, const float* up, int count) {
  for (int i = 0; i < count; i += S::kLanes) store(activate<S, true>(load<typename S::F>(up + i)), out + i);
}

// GELU is max(x, 0) - |x| * tail(|x|), with the tail of the normal distribution. That is from Abramowitz and
// Stegun's formula 26.2.17, within 1e-7.
template <class S>
void plain_erf_gelu(float* out, const float* up, int count) {
  using F = typename S::F;
  constexpr float kDensity = 0.3989422804F;  // 1 / sqrt(2 pi)
  constexpr float kSeries[] = {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F};
  for (int i = 0; i < count; i += S::kLanes) {
    const F x = load<F>(up + i), magnitude = (F)((typename S::U)x & 0x7fffffffU);
    const F t = 1.0F / S::fma(magnitude, splat<F>(0.2316419F), splat<F>(1.0F));
    F series = splat<F>(1.330274429F * kDensity);
    OCTAVO_UNROLL for (const float term : kSeries) series = S::fma(series, t, splat<F>(term * kDensity));
    const F density = exp<S>(greater(x * x * -0.5F, splat<F>(-60.0F)));  // A subnormal product would be slow.
    store(greater(x, F{}) - series * t * magnitude * density, out + i);
  }
}

template <class S>
void clamped_gate(float* gates, const float* up, int count) {
  using F = typename S::F;
  const F limit = splat<F>(7.0F);
  constexpr float kSharpness = 1.702F;
  for (int i = 0; i < count; i += S::kLanes) {
    const F x = lesser(limit, load<F>(gates + i));
    store(x / one_plus_exp<S>(x * -kSharpness) * (greater(-limit, lesser(limit, load<F>(up + i))) + 1.0F),
          gates + i);
  }
}

template <class S>
void squared_relu(float* out, const float* up, int count) {
  using F = typename S::F;
  for (int i = 0; i < count; i += S::kLanes) {
    const F x = greater(F{}, load<F>(up + i));
    store(x * x, out + i);
  }
}

// The last term keeps an infinity from passing for the cap.
template <class S>
void soft_cap(float* values, int count, float cap) {
  using F = typename S::F;
  for (int i = 0; i < count; i += S::kLanes) {
    const F x = load<F>(values + i);
    store((1.0F - 2.0F / one_plus_exp<S>(x * (2 / cap))) * cap + x * 0.0F, values + i);
  }
}

template <class S>
void to_half(const float* in, int count, std::uint16_t* out) {
  using F = typename S::F;
  const F limit = splat<F>(base::kLargestHalf);
  for (int i = 0; i < count; i += S::kLanes) {
    S::store_half(greater(-limit, lesser(limit, load<F>(in + i))), out + i);
  }
}

}  // namespace
}  // namespace octavo::cpu
