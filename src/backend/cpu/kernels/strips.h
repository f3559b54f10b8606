#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

using namespace simd;

template <class S>
OCTAVO_INLINE typename S::F load_strip(const float* from) {
  return load<typename S::F>(from);
}

template <class S>
OCTAVO_INLINE typename S::F load_strip(const std::uint8_t* from) {
  return __builtin_convertvector((typename S::I)S::load_bytes(from) - kStripZero, typename S::F);
}

// Each output has four sums, which take the inputs in turn. One alone would wait for its own latency.
template <class S, class Element>
void add_strips(const float* in, int inputs, const void* strips, int count, const float* scales, float* out) {
  using F = typename S::F;
  constexpr int kSums = 4, kVectors = kStripRows / S::kLanes, kPrefetchBytes = 2048;
  const auto* weights = static_cast<const Element*>(strips);
  for (; count > 0; --count, ++scales, out += kStripRows) {
    F sums[kSums][kVectors] = {};
    for (int first = 0; first < inputs; first += kSums) {
      OCTAVO_UNROLL for (int i = 0; i < kSums; ++i, weights += kStripRows) {
        if (i * kStripRows * sizeof(Element) % 64 == 0)
          __builtin_prefetch(reinterpret_cast<const char*>(weights) + kPrefetchBytes);
        OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) sums[i][v] =
            S::fma(load_strip<S>(weights + v * S::kLanes), splat<F>(in[first + i]), sums[i][v]);
      }
    }
    OCTAVO_UNROLL for (int v = 0; v < kVectors; ++v) {
      const F total = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
      store(load<F>(out + v * S::kLanes) + total * *scales, out + v * S::kLanes);
    }
  }
}

}  // namespace
}  // namespace octavo::cpu
