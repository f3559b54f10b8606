#pragma once

#include <cstdint>
#include <vector>

#include "cache/page_kind.h"
#include "cache/slots.h"

namespace octavo::cache {

// Counts the references to each page, from sequences and from the prefix tree. A page with none is free, and
// one that only the tree refers to is idle. Nothing here allocates after construction.
class PagePool {
 public:
  struct State {
    PageKind kind = PageKind::exact;
    int claimed_slots = 0;          // The leading slots that are written, or reserved by a sequence.
    bool has_window = false;        // Its KV of the sliding-window layers is in memory.
    bool ends_message = false;      // It lies in the window at the end of a prompt or an answer.
    std::uint64_t window_used = 0;  // When that KV was last needed, by the clock of WindowPages.
  };

  explicit PagePool(int capacity);

  int capacity() const { return capacity_; }
  int touched() const { return static_cast<int>(pages_.size()); }  // Later pages have never been used.
  int free() const { return capacity_ - touched() + static_cast<int>(free_.size()); }
  int idle() const { return idle_; }
  int in_sequences() const { return capacity_ - free() - idle_; }

  int sequences(PageId page) const { return pages_[page].sequences; }
  bool in_tree(PageId page) const { return pages_[page].in_tree; }
  int references(PageId page) const { return sequences(page) + (in_tree(page) ? 1 : 0); }
  State& operator[](PageId page) { return pages_[page].state; }
  const State& operator[](PageId page) const { return pages_[page].state; }

  // These three are for sequences. `take` needs a free page, and prefers one whose memory is committed.
  PageId take();
  void share(PageId page);
  void release(PageId page);

  void add_to_tree(PageId page) { pages_[page].in_tree = true; }  // A sequence must hold the page.
  void remove_from_tree(PageId page);

  // The idle pages, from the least recently used. kNoPage ends the list.
  PageId oldest_idle() const { return oldest_idle_; }
  PageId next_idle(PageId page) const { return pages_[page].newer; }

 private:
  struct Page {
    State state;
    int sequences = 0;
    bool in_tree = false;
    PageId older = kNoPage;
    PageId newer = kNoPage;
  };

  void link_idle(PageId page);
  void unlink_idle(PageId page);

  int capacity_;
  std::vector<Page> pages_;
  std::vector<PageId> free_;
  int idle_ = 0;
  PageId oldest_idle_ = kNoPage;
  PageId newest_idle_ = kNoPage;
};

}  // namespace octavo::cache
