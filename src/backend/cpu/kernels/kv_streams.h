#pragma once

#include "backend/cpu/kernels/weight_stream.h"

namespace octavo::cpu {
namespace {

using namespace simd;

// Prefetches the KV tiles of the next span. They are fetched as a few sequential streams, and not in the
// order in which attention reads them, because the hardware's prefetcher then joins in and keeps more reads
// in flight.
class KvStreams {
 public:
  static constexpr int kCount = 4;

  // A stretch of each stream, which one loop fetches as it works.
  struct Share {
    // For a loop that reads kBytes in each step, and fetches as much. The streams take turns.
    template <std::size_t kBytes>
    OCTAVO_INLINE void prefetch(std::size_t step) {
      if (next[0] == nullptr || step * kBytes % kCacheLine != 0) return;
      OCTAVO_UNROLL for (std::size_t at = 0; at < kBytes; at += kCacheLine) {
        __builtin_prefetch(next[0], 0, kIntoL2);
        *this = {{next[1], next[2], next[3], next[0] + kCacheLine}};
      }
    }

    const std::byte* next[kCount] = {};  // Null if the share is empty.
  };

  KvStreams() = default;  // They fetch nothing.

  KvStreams(const Span& span, std::size_t tile_bytes)
      : span_(&span), tile_bytes_(tile_bytes), stream_tiles_((span.ahead_count + kCount - 1) / kCount) {}

  std::size_t bytes() const { return tile_bytes_ * kCount * stream_tiles_; }
  bool have_ended() const { return tile_ == stream_tiles_; }

  // The next `bytes` of all the streams together. A share may run past the end of a tile, where the next one
  // usually lies.
  OCTAVO_INLINE Share take(std::size_t bytes) {
    Share share;
    if (have_ended()) return share;
    OCTAVO_UNROLL for (int i = 0; i < kCount; ++i) share.next[i] =
        span_->ahead[lesser(i * stream_tiles_ + tile_, span_->ahead_count - 1)] + offset_;
    if ((offset_ += bytes / kCount) >= tile_bytes_) {
      offset_ -= tile_bytes_;
      ++tile_;
    }
    return share;
  }

  // Fetches that much at once.
  void prefetch(std::size_t bytes) {
    constexpr std::size_t kStep = kCount * kCacheLine;
    for (std::size_t steps = (bytes + kStep - 1) / kStep; steps > 0 && !have_ended();) {
      const std::size_t in_tile = lesser(steps, (tile_bytes_ - offset_ + kCacheLine - 1) / kCacheLine);
      Share share = take(in_tile * kStep);
      for (std::size_t step = 0; step < in_tile; ++step) share.prefetch<kStep>(step);
      steps -= in_tile;
    }
  }

 private:
  const Span* span_ = nullptr;
  std::size_t tile_bytes_ = 0, offset_ = 0;
  int stream_tiles_ = 0, tile_ = 0;  // The length of each stream, and the tile that it has reached.
};

// It takes the place of KvStreams in a loop that should not even test whether to prefetch.
struct NoKvStreams {
  static NoKvStreams take(std::size_t /*bytes*/) { return {}; }
  template <std::size_t kBytes>
  static void prefetch(std::size_t /*step*/) {}
};

}  // namespace
}  // namespace octavo::cpu
