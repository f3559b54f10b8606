#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "cache/prefix_tree.h"
#include "cache/window_pages.h"

namespace octavo::cache {

// Shares pages among tracks and the prefix tree.
//
// While a page is shared, each of its slots is written only once. So whoever has reached a page's end may go
// on writing there, and only those that stopped short of it, or come second, need a copy.
class Cache {
 public:
  using Copier = std::function<void(std::span<const SlotCopy>)>;  // reads all, then writes all

  Cache(int pages, int page_tokens, Copier copier, WindowPages::Limits windows = {});
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  int page_tokens() const { return page_tokens_; }
  int capacity_tokens() const { return pool_.capacity() * page_tokens_; }
  int filled_pages() const { return pool_.capacity() - pool_.free(); }
  int pages_in_tracks() const;
  int pages_for(int tokens) const { return (tokens + page_tokens_ - 1) / page_tokens_; }
  PageKind kind(const Track& track, int page_index) const { return pool_[track.pages[page_index]].kind; }
  WindowPages& windows() { return windows_; }

  // Sets the track's sparse_end, and drops those of its pages that may not serve it then.
  void set_sparse_end(Track& track, int sparse_end);

  // Takes the tree's pages, if they hold more of the track's tokens than its own do.
  void reuse_prefix(Track& track);

  // Makes the slots from track.stored up to `slots` writable. False, with no change, if pages are lacking.
  bool reserve(Track& track, int slots);

  // Records that the slots below `stored` are written, and offers them for reuse. `given` is for pages that
  // were not computed just now.
  void commit(Track& track, int stored, std::optional<PageKind> given = {});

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
  WindowPages windows_;
  std::vector<int> filled_;  // by page: its slots below this are written, or reserved by someone
  std::vector<PageId> matched_;
  std::vector<SlotCopy> copies_;
};

}  // namespace octavo::cache
