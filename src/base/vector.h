#pragma once

#include <cstdint>
#include <cstring>

// Arithmetic on the compiler's own vector types. `S` is a Vectors<N> with the few operations, such as fma,
// that these cannot say. All has internal linkage, because files with different compiler flags include it.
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

// Combines each lane of the lower half with its twin in the upper half, until one is left.
template <class V, class Op>
OCTAVO_INLINE auto fold(V vector, Op op) {
  using Element = decltype(+vector[0]);
  if constexpr (sizeof(V) == 2 * sizeof(Element)) {
    return op(vector[0], vector[1]);
  } else {
    typedef Element Half __attribute__((vector_size(sizeof(V) / 2)));  // NOLINT(modernize-use-using)
    const char* bytes = reinterpret_cast<const char*>(&vector);
    return fold(op(load<Half>(bytes), load<Half>(bytes + sizeof(Half))), op);
  }
}

// A float sum that runs in 16 lanes, whatever the vectors' width, so that all widths give the same bits.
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

// Adding it leaves a small float's nearest integer (ties to even) in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

template <class S>
OCTAVO_INLINE typename S::I round_to_int(typename S::F value) {
  using U = typename S::U;
  return (typename S::I)((U)(value + kRounder) - (U)splat<typename S::F>(kRounder));
}

// Within 3 ulp from -87 to 88. Below that it is exactly 0; above it is undefined.
template <class S>
OCTAVO_INLINE typename S::F exp(typename S::F x) {
  using F = typename S::F;
  using U = typename S::U;
  const F shifted = S::fma(x, splat<F>(1.44269504F), splat<F>(kRounder + 127));  // the exponent's bias
  const F twos = shifted - (kRounder + 127);
  // ln 2 in two parts, the first so short that its product is exact.
  const F rest = S::fma(twos, splat<F>(2.12194440e-4F), S::fma(twos, splat<F>(-0.693359375F), x));
  F series = splat<F>(1.3934e-3F);  // a little over 1/720, to stand in for the terms that are left out
  series = S::fma(series, rest, splat<F>(8.3690e-3F));
  series = S::fma(series, rest, splat<F>(4.16665e-2F));
  series = S::fma(series, rest, splat<F>(0.1666650F));
  series = S::fma(series, rest, splat<F>(0.5F));
  series = S::fma(series, rest, splat<F>(1.0F));
  series = S::fma(series, rest, splat<F>(1.0F));
  return x < -87.0F ? F{} : series * (F)((U)shifted << 23U);
}

struct Half {
  std::uint16_t bits;
};
struct Brain {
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
OCTAVO_INLINE typename S::F load_floats(const Brain* from) {
  return (typename S::F)(S::load_words(from) << 16U);
}

}  // namespace
}  // namespace octavo::simd
