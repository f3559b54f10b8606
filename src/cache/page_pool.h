#pragma once

#include <cstdint>
#include <vector>

#include "cache/slots.h"

namespace octavo::cache {

// How a page's keys and values came about. Only exact pages come before an exact one.
enum class PageKind : std::uint8_t {
  exact,
  after_sparse,  // by dense attention, over sparse pages
  sparse,
};

// Whether such a page, ending before slot `end`, may serve a request whose rows are sparse up to
// `sparse_end`.
inline bool may_serve(PageKind kind, int end, int sparse_end) {
  return kind == PageKind::exact || (kind == PageKind::sparse ? end <= sparse_end : sparse_end > 0);
}

// Counts who holds each page. Freed pages are handed out before untouched ones, which cost memory.
class PagePool {
 public:
  struct State {
    int holders = 0;
    PageKind kind = PageKind::exact;
    bool has_window = false;   // its part for the sliding-window layers is in memory
    bool at_boundary = false;  // that part is in the window at the end of a prompt or an answer
    std::uint64_t window_used = 0;
  };

  explicit PagePool(int capacity) : capacity_(capacity) {
    pages_.reserve(capacity);
    free_.reserve(capacity);
  }

  int capacity() const { return capacity_; }
  int touched() const { return static_cast<int>(pages_.size()); }
  int free() const { return capacity_ - touched() + static_cast<int>(free_.size()); }
  int holders(PageId page) const { return pages_[page].holders; }
  State& operator[](PageId page) { return pages_[page]; }
  const State& operator[](PageId page) const { return pages_[page]; }

  // There must be a free page.
  PageId take() {
    if (free_.empty()) {
      pages_.push_back({.holders = 1});
      return touched() - 1;
    }
    const PageId page = free_.back();
    free_.pop_back();
    pages_[page] = {.holders = 1, .has_window = pages_[page].has_window};
    return page;
  }

  void share(PageId page) { ++pages_[page].holders; }

  void release(PageId page) {
    if (--pages_[page].holders == 0) free_.push_back(page);
  }

 private:
  int capacity_;
  std::vector<State> pages_;
  std::vector<PageId> free_;
};

}  // namespace octavo::cache
