#pragma once

#include <functional>

#include "cache/kv_sequence.h"
#include "cache/page_pool.h"

namespace octavo::cache {

// Manages each page's KV of the sliding-window layers, here called its window part. The memory holds fewer
// window parts than pages, so those that no running sequence can see are evicted, the oldest first. The
// window at the end of a message goes last, because rebuilding it means running all the tokens before it.
class WindowPages {
 public:
  struct Limits {
    int window = 0;                       // In tokens.
    int pages = 0;                        // The most window parts in memory at once. 0 is no limit.
    std::function<void(PageId)> discard;  // Frees the memory of a page's window part.
  };

  // The pages that a sequence needs beside its window and its new rows: either end may lie inside a page,
  // and sparse attention rounds the rows up to a whole page.
  static constexpr int kSlackPages = 3;

  WindowPages(PagePool& pool, int page_tokens, Limits limits)
      : pool_(pool), page_tokens_(page_tokens), limits_(std::move(limits)) {}

  bool evicts() const { return limits_.pages > 0; }
  bool has(PageId page) const { return !evicts() || pool_[page].has_window; }
  int capacity() const { return limits_.pages; }
  int held() const { return held_; }

  // The most rows of one sequence in one step, such that two sequences always fit.
  int max_rows() const;

  // How many of its stored slots a sequence can keep, if it is to run its rows from `past` on.
  int usable_slots(const KvSequence& sequence, int past) const;

  // Gives a window part to each page that the rows from `past` to `end` read or write, or returns false.
  // Before it evicts, it calls `protect_others`, which must `protect` every sequence whose window is in use.
  template <class Protect>
  bool reserve(const KvSequence& sequence, int past, int end, const Protect& protect_others) {
    if (!evicts()) return true;
    ++clock_;
    const int excess = held_ + count_missing(sequence, past, end) - limits_.pages;
    protect(sequence, past);
    if (excess > 0) protect_others();
    if (!evict(excess)) return false;
    add_missing(sequence, past, end);
    return true;
  }

  // Keeps the current `reserve` from evicting what the rows from `past` on can see.
  void protect(const KvSequence& sequence, int past);

  // Records that a message ends after `size` tokens, where a later request is likely to resume.
  void mark_message_end(const KvSequence& sequence, int size);

  // Records that a page copy has written the window part of `to`. The next `reserve` evicts any excess.
  void note_copy(PageId from, PageId to);

 private:
  int first_page(const KvSequence& sequence, int past) const;
  int end_page(const KvSequence& sequence, int end) const;
  int count_missing(const KvSequence& sequence, int past, int end) const;
  void add_missing(const KvSequence& sequence, int past, int end);
  void add(PageId page);
  PageId choose_victim() const;
  bool evict(int count);
  void discard(PageId page);

  PagePool& pool_;
  int page_tokens_;
  Limits limits_;
  int held_ = 0;
  std::uint64_t clock_ = 0;  // Counts the calls of `reserve`.
};

}  // namespace octavo::cache
