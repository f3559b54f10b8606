#pragma once

#include <vector>

#include "kv/slots.h"

namespace octavo::kv {

// Counts who holds each page. Freed pages are handed out before untouched ones, which cost memory.
class PagePool {
 public:
  explicit PagePool(int capacity) : capacity_(capacity) {
    holders_.reserve(capacity);
    free_.reserve(capacity);
  }

  int capacity() const { return capacity_; }
  int touched() const { return static_cast<int>(holders_.size()); }
  int free() const { return capacity_ - touched() + static_cast<int>(free_.size()); }
  int holders(PageId page) const { return holders_[page]; }

  // There must be a free page.
  PageId take() {
    if (free_.empty()) {
      holders_.push_back(1);
      return touched() - 1;
    }
    const PageId page = free_.back();
    free_.pop_back();
    holders_[page] = 1;
    return page;
  }

  void share(PageId page) { ++holders_[page]; }

  void release(PageId page) {
    if (--holders_[page] == 0) free_.push_back(page);
  }

 private:
  int capacity_;
  std::vector<int> holders_;
  std::vector<PageId> free_;
};

}  // namespace octavo::kv
