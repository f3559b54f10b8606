#pragma once

#include <functional>

#include "cache/page_pool.h"
#include "cache/track.h"

namespace octavo::cache {

// The part of each page that belongs to the sliding-window layers. Fewer of these fit than pages, so those
// that lie behind every window in use are evicted when room is needed: the oldest first, and last of all the
// window at the end of a message, since rebuilding one costs all the tokens before it.
class WindowPages {
 public:
  struct Limits {
    int window = 0;  // in tokens
    int pages = 0;   // that may have their part at once; 0 is all
    std::function<void(PageId)> discard;
  };

  WindowPages(PagePool& pool, int page_tokens, Limits limits)
      : pool_(pool), page_tokens_(page_tokens), limits_(std::move(limits)) {}

  bool evicts() const { return limits_.pages > 0; }
  bool has(PageId page) const { return !evicts() || pool_[page].has_window; }
  int capacity() const { return limits_.pages; }
  int held() const { return held_; }
  int most_rows() const;  // of one track in one step

  // The most of its stored slots that a track can keep, if it is to run its rows from `past` on.
  int intact(const Track& track, int past) const;

  // Gives a part to each page that the rows from `past` to `end` read or write, or else returns false. Before
  // any eviction it calls `spare_others`, which must call `spare` for every track whose window is in use.
  template <class Spare>
  bool hold(const Track& track, int past, int end, const Spare& spare_others) {
    if (!evicts()) return true;
    ++clock_;
    const int excess = held_ + count_missing(track, past, end) - limits_.pages;
    spare(track, past);
    if (excess > 0) spare_others();
    if (!evict(excess)) return false;
    fill(track, past, end);
    return true;
  }

  void spare(const Track& track, int past);
  void mark_boundary(const Track& track, int size);

  // After a copy of slots, which wrote the part of `to`. The next `hold` evicts what is then too much.
  void copied(PageId from, PageId to);

 private:
  int first_page(const Track& track, int past) const;
  int end_page(const Track& track, int end) const;
  int count_missing(const Track& track, int past, int end) const;
  void fill(const Track& track, int past, int end);
  bool evict(int count);
  void discard(PageId page);

  PagePool& pool_;
  int page_tokens_;
  Limits limits_;
  int held_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace octavo::cache
