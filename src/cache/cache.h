#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "cache/prefix_tree.h"
#include "cache/state_pool.h"
#include "cache/window_pages.h"

namespace octavo::cache {

// Shares pages among sequences and the prefix tree, with copy on write.
//
// Each slot of a shared page is written only once. So the first sequence to reach the page's written end goes
// on in place, and only one that stopped short of that end, or comes second, needs a copy.
//
// `reserve`, `keep_branch` and `move_slots` take pages or copy KV, so they must not overlap a forward pass.
class Cache {
 public:
  // Copies KV. It reads every source before it writes any destination.
  using Copier = std::function<void(std::span<const SlotCopy>)>;

  Cache(int pages, int page_tokens, Copier copier, WindowPages::Limits windows = {}, int states = 0);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  int page_tokens() const { return page_tokens_; }
  int capacity_tokens() const { return pool_.capacity() * page_tokens_; }
  int filled_pages() const { return pool_.capacity() - pool_.free(); }
  int pages_in_sequences() const { return pool_.in_sequences(); }
  int pages_for(int tokens) const { return (tokens + page_tokens_ - 1) / page_tokens_; }
  PageKind kind(const KvSequence& sequence, int index) const { return pool_[sequence.pages[index]].kind; }
  WindowPages& windows() { return windows_; }
  StatePool& states() { return states_; }

  // Sets the sequence's sparse_end, and truncates it at the first page that may then no longer serve it.
  void set_sparse_end(KvSequence& sequence, int sparse_end);

  // Takes the prefix tree's pages, if they hold more of the sequence's tokens than its own pages do.
  void reuse_prefix(KvSequence& sequence);

  // Makes the slots from sequence.stored up to `slots` writable. Without enough pages it changes nothing, and
  // returns false.
  bool reserve(KvSequence& sequence, int slots);

  // Records that the slots below `stored` are written, and offers them for reuse. `loaded_kind` is for KV
  // that came from a file.
  void commit(KvSequence& sequence, int stored, std::optional<PageKind> loaded_kind = {});

  // Moves one branch of a token tree to the first reserved slots. `offsets` count from sequence.stored.
  void keep_branch(KvSequence& sequence, std::span<const int> offsets);

  // Gives back the slots that were reserved and not committed.
  void end_writing(KvSequence& sequence);

  // Keeps the KV of at most `stored` tokens. The tokens themselves all stay.
  void truncate(KvSequence& sequence, int stored);

  // `to` must hold no pages. No slot is copied until one of the two writes.
  void fork(const KvSequence& from, KvSequence& to);

  // Copies stored slots within a sequence, all reads before all writes. Shared pages among the destinations
  // are copied first, and it returns false if there are not enough pages for that.
  bool move_slots(KvSequence& sequence, std::span<const int> from, std::span<const int> to);

  // Empties the prefix tree. A page that a sequence shared with the tree alone then needs no copy.
  void forget_prefixes() { tree_.clear(); }

  // A free page keeps its snapshot until it is taken again. This frees those snapshots now.
  void drop_free_snapshots();

  std::vector<bool> pages_in_use() const;  // By page. Those past its end are free.

  // Throws unless the reference counts agree with the page tables of these sequences, which must be all.
  void check(std::span<const KvSequence* const> sequences) const;

 private:
  std::int64_t pool_slot(const KvSequence& sequence, int slot) const;
  bool must_copy_last_page(const KvSequence& sequence) const;
  PageId take_page();
  void unshare(KvSequence& sequence, int index);

  int page_tokens_;
  Copier copier_;
  PagePool pool_;
  PrefixTree tree_;
  WindowPages windows_;
  StatePool states_;
  std::vector<SlotCopy> copies_;
};

}  // namespace octavo::cache
