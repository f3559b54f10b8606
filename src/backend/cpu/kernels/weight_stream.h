#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

namespace octavo::cpu {
namespace {

inline constexpr int kCacheLine = 64;
inline constexpr int kIntoL1 = 3, kIntoL2 = 2;  // The locality hints of a prefetch.

// Prefetches the weights that follow those being read, in groups of four cache lines. The groups are spread
// between the multiplications, because a burst of them fills the processor's queue of cache misses and stalls
// the arithmetic. If several passes read the same weights, each takes a share, so that memory is never idle.
class WeightStream {
 public:
  static constexpr int kGroupLines = 4, kGroupBytes = kGroupLines * kCacheLine;

  // A run of weights is covered by this many groups.
  static constexpr int groups_in(int run_bytes) { return (run_bytes + kGroupBytes - 1) / kGroupBytes; }

  // It fetches that many groups for each run, ahead of `reading`.
  WeightStream(const std::byte* reading, Prefetching how, int groups, int run_bytes)
      : at_(reading + how.distance),
        pace_(run_bytes / groups_in(run_bytes)),
        window_mask_(how.across_pages ? kPrefetchWindow - 1 : 0),
        line_stride_(how.across_pages ? kPageBytes : kCacheLine),
        groups_(groups),
        into_l1_(how.into_l1) {}

  // Call it for each of the kSteps steps of a run, which has room for kGroups groups.
  template <int kGroups, int kSteps>
  OCTAVO_INLINE void prefetch(int step) {
    const int group = (step * kGroups + kSteps - 1) / kSteps;
    // With an odd count, every other group goes first, so that a few of them are spread over the run too.
    const int rank = kGroups % 2 == 1 ? 2 * group % kGroups : group;
    if (group * kSteps >= (step + 1) * kGroups || rank >= groups_) return;
    // Across pages, a group has a line from each of four pages, and the next group from the window's other
    // four.
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(at_) & window_mask_;
    const std::byte* first =
        at_ - offset + offset / (2 * kGroupLines) + (offset & kGroupBytes) * (kPageBytes / kCacheLine);
    if (into_l1_) {
      fetch<kIntoL1>(first);
    } else {
      fetch<kIntoL2>(first);
    }
    at_ += pace_;
  }

 private:
  static constexpr int kPageBytes = 4096;
  static_assert(kPrefetchWindow == 2 * kGroupLines * kPageBytes);

  template <int kHint>
  OCTAVO_INLINE void fetch(const std::byte* first) const {
    OCTAVO_UNROLL for (int line = 0; line < kGroupLines; ++line)
        __builtin_prefetch(first + line * line_stride_, 0, kHint);
  }

  const std::byte* at_;
  std::uintptr_t pace_, window_mask_, line_stride_;
  int groups_;
  bool into_l1_;
};

}  // namespace
}  // namespace octavo::cpu
