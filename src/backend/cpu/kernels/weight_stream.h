#pragma once

#include <cstddef>
#include <cstdint>

#include "base/vector.h"

namespace octavo::cpu {
namespace {

inline constexpr int kCacheLine = 64;
inline constexpr int kStreamAhead = 8192;  // The prefetch distance, in bytes.
// The locality hint of a prefetch. On Zen 4, prefetching into L1 is slower than not prefetching at all.
inline constexpr int kIntoL2 = 2;

// Prefetches the weights that follow those being read. The prefetches are spread between the multiplications,
// because a burst of them fills the processor's queue of cache misses and stalls the arithmetic.
struct WeightStream {
  static constexpr int kL1Ahead = 1024;
  static constexpr int kIntoL1 = 3;
  static constexpr std::uintptr_t kPageBytes = 4096, kPagesAtOnce = 4;
  static constexpr std::uintptr_t kWindowBytes = kPagesAtOnce * kPageBytes;

  const std::byte* reading = nullptr;  // Null if the weights are already in the processor's cache.
  int ahead = kStreamAhead;
#ifdef __x86_64__
  bool is_intel = __builtin_cpu_is("intel") != 0;
#else
  bool is_intel = false;
#endif

  // For one token of 8-bit weights with VNNI, Zen 4 decodes a sixth faster with a short prefetch distance.
  // With more tokens, fewer bits, floats or AVX2, the short distance is slower.
  OCTAVO_INLINE void use_short_distance() {
#ifdef __x86_64__
    constexpr int kShortDistance = 2048;
    if (__builtin_cpu_is("amd") != 0) ahead = kShortDistance;
#endif
  }

  // Issues part `share` of kShares equal parts of the prefetches for one run of kBytes.
  template <int kBytes, int kShares>
  OCTAVO_INLINE void prefetch(int share) const {
    if (reading == nullptr) return;
    constexpr int kLines = (kBytes + kCacheLine - 1) / kCacheLine;
    const int first = kLines % kShares == 0 ? share * (kLines / kShares) : share * kLines / kShares;
    const int end = kLines % kShares == 0 ? first + kLines / kShares : (share + 1) * kLines / kShares;
    OCTAVO_UNROLL for (int line = first; line < end; ++line) {
      const std::byte* at = reading + line * kCacheLine;
      if (is_intel) {
        __builtin_prefetch(across_pages(at + kWindowBytes + kPageBytes), 0, kIntoL2);
        __builtin_prefetch(at + kL1Ahead, 0, kIntoL1);  // Fetching each line again is faster there.
      } else {
        __builtin_prefetch(at + ahead, 0, kIntoL2);
      }
    }
  }

  // Intel's own prefetcher follows each page separately, so more reads are in flight if several pages advance
  // together. This reorders a window's lines, so that neighbours come from different pages. On Ice Lake,
  // decoding is a ninth faster for it.
  OCTAVO_INLINE static const std::byte* across_pages(const std::byte* at) {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(at) % kWindowBytes,
                         line = offset / kCacheLine;
    return at - offset + line % kPagesAtOnce * kPageBytes + line / kPagesAtOnce * kCacheLine;
  }
};

}  // namespace
}  // namespace octavo::cpu
