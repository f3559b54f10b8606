#include "backend/cpu/kernels/table.h"
#include "base/half.h"

namespace octavo::cpu {
namespace {

struct Portable : Vectors<4> {
  static constexpr int kTileVectors = 2;
  static constexpr int kTileTokens = 3;
  static constexpr bool kDotIsBiased = false;

  using Shorts = std::int16_t __attribute__((vector_size(16)));
  using Words = std::uint16_t __attribute__((vector_size(16)));
  using FourWords = std::uint16_t __attribute__((vector_size(8)));
  using FourBytes = std::int8_t __attribute__((vector_size(4)));

  static F fma(F a, F b, F c) {
    if constexpr (!kPortableFuses) return a * b + c;
    return F{__builtin_fmaf(a[0], b[0], c[0]), __builtin_fmaf(a[1], b[1], c[1]),
             __builtin_fmaf(a[2], b[2], c[2]), __builtin_fmaf(a[3], b[3], c[3])};
  }

  static U load_words(const void* from) { return __builtin_convertvector(load<FourWords>(from), U); }
  static void store_bytes(I value, void* to) { store(__builtin_convertvector(value, FourBytes), to); }
  static U load_bytes(const void* from) { return __builtin_convertvector(load<FourBytes>(from), U) & 255U; }

  [[gnu::noinline]] static U look_up(const std::uint8_t* table, U indices) {
    std::uint8_t bytes[sizeof(U)];
    store(indices, bytes);
    for (std::uint8_t& byte : bytes) byte = table[byte];
    return load<U>(bytes);
  }

  static U gather(const std::uint32_t* table, U at) {
    return U{table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
  }

  static F load_half(const void* from) {
    const U half = load_words(from);
    const U shifted = (half & 0x7fffU) << 13U;
    const U finite = (U)((F)shifted * 0x1p112F);  // Rebiases the exponent, and normalises a subnormal.
    return (F)(((half & 0x8000U) << 16U) | ((half & 0x7c00U) == 0x7c00U ? shifted | 0x7f800000U : finite));
  }

  static void store_half(F value, void* to) {
    FourWords halves{};
    for (int i = 0; i < kLanes; ++i) halves[i] = base::float_to_half(value[i]);
    store(halves, to);
  }

  static U prepare(U biased) { return biased ^ 0x80808080U; }

  static Shorts pair_products(U weights, I inputs) {
    const auto even = [](auto bytes) { return (Shorts)((Words)bytes << 8) >> 8; };
    const auto odd = [](auto bytes) { return (Shorts)bytes >> 8; };
    return even(weights) * even(inputs) + odd(weights) * odd(inputs);
  }

  static I dot(I sum, U weights, I inputs) { return sum + widen((I)pair_products(weights, inputs)); }
  static I dot_small(I sum, U weights, I inputs) { return dot(sum, weights, inputs); }
  static I dot_nibbles(I sum, U nibbles, I inputs) {
    return (I)((Shorts)sum + pair_products(nibbles, inputs));
  }
  static I widen(I pairs) { return ((I)((U)pairs << 16) >> 16) + (pairs >> 16); }

  static void store_words(I value, void* to) { store(__builtin_convertvector(value, FourWords), to); }

  // The sum wraps in every instruction set. Only keys or queries that were not finite make it overflow.
  static I dot_pairs(I sum, I a, I b) {
    const auto low = [](I pairs) { return (I)((U)pairs << 16) >> 16; };
    return (I)((U)sum + (U)(low(a) * low(b)) + (U)((a >> 16) * (b >> 16)));
  }
};

}  // namespace

const Kernels kPortableKernels = kernel_table<Portable>();

}  // namespace octavo::cpu
