#include "backend/cpu/kernels/avx2.h"
#include "backend/cpu/kernels/table.h"

namespace octavo::cpu {
namespace {

struct Avx2Vnni : Avx2 {
  static constexpr bool kDotIsBiased = true;

  static U prepare(U biased) { return biased; }
  static I dot(I sum, U weights, I inputs) {
    return (I)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)weights, (__m256i)inputs);
  }
  static I dot_small(I sum, U weights, I inputs) { return dot(sum, weights, inputs); }
  static I dot_nibbles(I sum, U nibbles, I inputs) { return dot(sum, nibbles, inputs); }
  static I dot_pairs(I sum, I a, I b) {
    return (I)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
  }
  static I widen(I sum) { return sum; }
};

}  // namespace

const Kernels kAvx2VnniKernels = kernel_table<Avx2Vnni>();

}  // namespace octavo::cpu
