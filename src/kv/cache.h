#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "kv/prefix_tree.h"

namespace octavo::kv {

inline constexpr int kNeverAltered = std::numeric_limits<int>::max();

// A sequence's tokens, and the pages that hold their keys and values. Only Cache changes the pages.
struct Track {
  int size() const { return static_cast<int>(tokens.size()); }
  bool is_altered() const { return altered_from != kNeverAltered; }
  int faithful() const { return std::min(stored, altered_from); }  // slots that a fresh run would also give

  std::vector<Token> tokens;
  std::vector<PageId> pages;
  int stored = 0;                    // leading tokens whose keys and values are in the pages
  int altered_from = kNeverAltered;  // the lowest slot that a raw reorder has changed
  bool writing = false;              // no one else may write after `stored` in these pages
  std::vector<float> features;       // for a drafter's head: those of the token in slot `featured` - 1
  int featured = 0;                  // 0 if there are none
};

// Shares pages among tracks and the prefix tree.
//
// While a page is shared, each of its slots is written only once. So whoever has reached a page's end may go
// on writing there, and only those that stopped short of it, or come second, need a copy.
class Cache {
 public:
  using Copier = std::function<void(std::span<const SlotCopy>)>;  // reads all, then writes all

  Cache(int pages, int page_tokens, Copier copier);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  int page_tokens() const { return page_tokens_; }
  int capacity_tokens() const { return pool_.capacity() * page_tokens_; }
  int pages_for(int tokens) const { return (tokens + page_tokens_ - 1) / page_tokens_; }

  // Takes the tree's pages, if they hold more of the track's tokens than its own do.
  void reuse_prefix(Track& track);

  // Makes the slots from track.stored up to `slots` writable. False, with no change, if pages are lacking.
  bool reserve(Track& track, int slots);

  // Records that the slots below `stored` are written, and offers them for reuse.
  void commit(Track& track, int stored);

  // Gives back what was reserved and not committed.
  void end_writing(Track& track);

  // Keeps at most `stored` slots, and leaves the tokens alone.
  void truncate(Track& track, int stored);

  // `to` must hold no pages. No slot is copied until one of them writes.
  void fork(const Track& from, Track& to);

  // Copies slots within a track, all reads before all writes. Shared pages among the destinations are copied
  // first, unless they are reserved slots. False if pages are lacking for that.
  bool move_slots(Track& track, std::span<const int> from, std::span<const int> to);

  // The last resort: a page that only the tree shares needs no copy after this.
  void forget_prefixes() { tree_.clear(); }

  // Throws unless the holders of each page are exactly these tracks and the tree.
  void check(std::span<const Track* const> tracks) const;

 private:
  std::int64_t slot(const Track& track, int index) const;
  PageId take_page();
  void unshare(Track& track, int page_index);

  int page_tokens_;
  Copier copier_;
  PagePool pool_;
  PrefixTree tree_;
  std::vector<int> filled_;  // by page: its slots below this are written, or reserved by someone
  std::vector<PageId> matched_;
  std::vector<SlotCopy> copies_;
};

}  // namespace octavo::kv
