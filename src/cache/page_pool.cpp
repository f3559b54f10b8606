#include "cache/page_pool.h"

namespace octavo::cache {

PagePool::PagePool(int capacity) : capacity_(capacity) {
  pages_.reserve(capacity);
  free_.reserve(capacity);
}

PageId PagePool::take() {
  if (free_.empty()) {
    free_.push_back(touched());
    pages_.emplace_back();
  }
  const PageId page = free_.back();
  free_.pop_back();
  pages_[page] = {.state = {.has_window = pages_[page].state.has_window}, .sequences = 1};
  return page;
}

void PagePool::share(PageId page) {
  if (pages_[page].sequences++ == 0) unlink_idle(page);
}

void PagePool::release(PageId page) {
  if (--pages_[page].sequences > 0) return;
  if (in_tree(page)) {
    link_idle(page);
  } else {
    free_.push_back(page);
  }
}

void PagePool::remove_from_tree(PageId page) {
  pages_[page].in_tree = false;
  if (sequences(page) > 0) return;
  unlink_idle(page);
  free_.push_back(page);
}

void PagePool::link_idle(PageId page) {
  pages_[page].older = newest_idle_;
  pages_[page].newer = kNoPage;
  PageId& link = newest_idle_ == kNoPage ? oldest_idle_ : pages_[newest_idle_].newer;
  link = newest_idle_ = page;
  ++idle_;
}

void PagePool::unlink_idle(PageId page) {
  const PageId older = pages_[page].older;
  const PageId newer = pages_[page].newer;
  PageId& forward_link = older == kNoPage ? oldest_idle_ : pages_[older].newer;
  PageId& backward_link = newer == kNoPage ? newest_idle_ : pages_[newer].older;
  forward_link = newer;
  backward_link = older;
  --idle_;
}

}  // namespace octavo::cache
