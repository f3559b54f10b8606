#pragma once

#include <cstddef>

#include "base/vector.h"

namespace octavo::cpu {
namespace {

inline constexpr int kCacheLine = 64;
inline constexpr int kStreamAhead = 8192;
inline constexpr int kIntoL2 = 2;  // on Zen 4, fetching into L1 is slower than not prefetching at all

// Asks memory for the weights that come after those being read. It asks a little at a time, between the
// multiplications: a burst fills the processor's queue for misses, and the arithmetic then waits.
struct WeightStream {
  static constexpr int kSecondAhead = 1024;
  static constexpr int kIntoL1 = 3;

  const std::byte* reading = nullptr;  // null if the weights are cached
  int ahead = kStreamAhead;
#ifdef __x86_64__
  // Intel's processors gain if each line is fetched again, from L2, just before its turn.
  bool twice = __builtin_cpu_is("intel") != 0;
#else
  bool twice = false;
#endif

  // With very little arithmetic for each line, Zen 4 reads a sixth faster from a short way ahead. With any
  // more, that is slower.
  OCTAVO_INLINE void expect_little_arithmetic() {
#ifdef __x86_64__
    constexpr int kShortWay = 2048;
    if (__builtin_cpu_is("amd") != 0) ahead = kShortWay;
#endif
  }

  // One of kShares shares of what follows a run of kBytes.
  template <int kBytes, int kShares>
  OCTAVO_INLINE void fetch(int share) const {
    if (reading == nullptr) return;
    constexpr int kLines = (kBytes + kCacheLine - 1) / kCacheLine;
    const int first = kLines % kShares == 0 ? share * (kLines / kShares) : share * kLines / kShares;
    const int end = kLines % kShares == 0 ? first + kLines / kShares : (share + 1) * kLines / kShares;
    OCTAVO_UNROLL for (int line = first; line < end; ++line)
        __builtin_prefetch(reading + ahead + line * kCacheLine, 0, kIntoL2);
    if (!twice) return;
    OCTAVO_UNROLL for (int line = first; line < end; ++line)
        __builtin_prefetch(reading + kSecondAhead + line * kCacheLine, 0, kIntoL1);
  }
};

}  // namespace
}  // namespace octavo::cpu
