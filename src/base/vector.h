#pragma once

#include <cstdint>
#include <cstring>

// SIMD arithmetic on the compiler's vector extensions. The template parameter `S` is an instruction set: it
// derives from Vectors<N>, and adds the operations that the extensions lack, such as fma. Everything has
// internal linkage, because the files that include this header are compiled for different instruction sets.
namespace octavo::simd {
namespace {

template <int kCount>
struct Vectors {
  static constexpr int kLanes = kCount;
  // NOLINTBEGIN(modernize-use-using): GCC drops a dependent vector_size from an alias
  typedef float F __attribute__((vector_size(kCount * 4)));
  typedef std::int32_t I __attribute__((vector_size(kCount * 4)));
  typedef std::uint32_t U __attribute__((vector_size(kCount * 4)));
  // NOLINTEND(modernize-use-using)
};

// Four lanes with no fused multiply-add, which every processor can run.
struct Baseline : simd::Vectors<4> {
  static F fma(F a, F b, F c) { return a * b + c; }
};

#define OCTAVO_INLINE [[gnu::always_inline]] inline
#define OCTAVO_UNROLL _Pragma("GCC unroll 16")

template <class T>
OCTAVO_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <class T>
OCTAVO_INLINE void store(T value, void* to) {
  std::memcpy(to, &value, sizeof(T));
}

template <class V, class T>
OCTAVO_INLINE V splat(T value) {
  return value - V{};
}

template <class T>
OCTAVO_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

template <class T>
OCTAVO_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

struct Add {
  template <class T>
  OCTAVO_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Greater {
  template <class T>
  OCTAVO_INLINE T operator()(T a, T b) const {
    return greater(a, b);
  }
};

// Combines lane i of the lower half with lane i of the upper half.
template <class V, class Op>
OCTAVO_INLINE auto fold_halves(V v, Op op) {
  if constexpr (sizeof(V) == 64) {
    return op(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7),
              __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15));
  } else {
    return op(__builtin_shufflevector(v, v, 0, 1, 2, 3), __builtin_shufflevector(v, v, 4, 5, 6, 7));
  }
}

template <class V, class Op>
OCTAVO_INLINE auto fold_to_four_lanes(V vector, Op op) {
  if constexpr (sizeof(V) == 16) {
    return vector;
  } else {
    return fold_to_four_lanes(fold_halves(vector, op), op);
  }
}

// A horizontal reduction, which folds halves until one lane is left.
template <class V, class Op>
OCTAVO_INLINE auto fold(V vector, Op op) {
  const auto four = fold_to_four_lanes(vector, op);
  const auto two = op(four, __builtin_shufflevector(four, four, 2, 3, 2, 3));
  return op(two, __builtin_shufflevector(two, two, 1, 1, 1, 1))[0];
}

// The same for four vectors at once, with one lane for each.
template <class V, class Op>
OCTAVO_INLINE auto fold_each(const V (&vectors)[4], Op op) {
  const auto pair = [&](int first) {
    const auto a = fold_to_four_lanes(vectors[first], op), b = fold_to_four_lanes(vectors[first + 1], op);
    return op(__builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7));
  };
  const auto low = pair(0), high = pair(2);
  return op(__builtin_shufflevector(low, high, 0, 2, 4, 6), __builtin_shufflevector(low, high, 1, 3, 5, 7));
}

// A float sum that always uses 16 accumulators, so that every vector width gives the same bits.
template <class S>
struct WideSum {
  static constexpr int kParts = 16 / S::kLanes;
  typename S::F parts[kParts] = {};

  OCTAVO_INLINE float total() {
    for (int width = kParts / 2; width > 0; width /= 2) {
      for (int i = 0; i < width; ++i) parts[i] += parts[i + width];
    }
    return fold(parts[0], Add{});
  }
};

// Adding this to a float below 2^22 leaves its nearest integer (ties to even) in the low mantissa bits.
inline constexpr float kRounder = 0x1.8p23F;

template <class S>
OCTAVO_INLINE typename S::I round_to_int(typename S::F value) {
  using U = typename S::U;
  return (typename S::I)((U)(value + kRounder) - (U)splat<typename S::F>(kRounder));
}

// The error is at most 3 ulp for x from -87 to 88. The result is 0 below that range, and undefined above it.
template <class S>
OCTAVO_INLINE typename S::F exp(typename S::F x) {
  using F = typename S::F;
  using U = typename S::U;
  const F shifted = S::fma(x, splat<F>(1.44269504F), splat<F>(kRounder + 127));  // 127 is the exponent bias.
  const F twos = shifted - (kRounder + 127);
  // Cody-Waite range reduction: ln 2 is split in two, and the product with the first part is exact.
  const F rest = S::fma(twos, splat<F>(2.12194440e-4F), S::fma(twos, splat<F>(-0.693359375F), x));
  F series = splat<F>(1.3934e-3F);  // Slightly above 1/720, to make up for the omitted Taylor terms.
  series = S::fma(series, rest, splat<F>(8.3690e-3F));
  series = S::fma(series, rest, splat<F>(4.16665e-2F));
  series = S::fma(series, rest, splat<F>(0.1666650F));
  series = S::fma(series, rest, splat<F>(0.5F));
  series = S::fma(series, rest, splat<F>(1.0F));
  series = S::fma(series, rest, splat<F>(1.0F));
  return x < -87.0F ? F{} : series * (F)((U)shifted << 23U);
}

// The stored form of a float16.
struct Half {
  std::uint16_t bits;
};

// The stored form of a bfloat16 ("brain floating point").
struct Bfloat16 {
  std::uint16_t bits;
};

template <class S>
OCTAVO_INLINE typename S::F load_floats(const float* from) {
  return load<typename S::F>(from);
}

template <class S>
OCTAVO_INLINE typename S::F load_floats(const Half* from) {
  return S::load_half(from);
}

template <class S>
OCTAVO_INLINE typename S::F load_floats(const Bfloat16* from) {
  return (typename S::F)(S::load_words(from) << 16U);
}

}  // namespace
}  // namespace octavo::simd
