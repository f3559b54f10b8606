#include "cache/window_pages.h"

#include <tuple>
#include <utility>

namespace octavo::cache {

// One slot more than the row at `past` sees, so that the row before it can be run again.
int WindowPages::first_page(const Track& track, int past) const {
  return track.is_altered() || track.needs_all_windows ? 0
                                                       : std::max(past - limits_.window, 0) / page_tokens_;
}

int WindowPages::end_page(const Track& track, int end) const {
  return std::min(end / page_tokens_ + (end % page_tokens_ > 0 ? 1 : 0),
                  static_cast<int>(track.pages.size()));
}

int WindowPages::most_rows() const {
  if (!evicts()) return std::numeric_limits<int>::max();
  return std::max(limits_.pages / 2 - limits_.window / page_tokens_ - 3, 1) * page_tokens_;
}

int WindowPages::intact(const Track& track, int past) const {
  for (int kept = track.stored;;) {
    const int end = evicts() ? end_page(track, kept) : 0;
    int index = first_page(track, std::min(past, kept));
    while (index < end && pool_[track.pages[index]].has_window) ++index;
    if (index >= end) return kept;
    kept = index * page_tokens_;
  }
}

int WindowPages::count_missing(const Track& track, int past, int end) const {
  int missing = 0;
  for (int index = first_page(track, past); index < end_page(track, end); ++index)
    missing += pool_[track.pages[index]].has_window ? 0 : 1;
  return missing;
}

void WindowPages::fill(const Track& track, int past, int end) {
  for (int index = first_page(track, past); index < end_page(track, end); ++index)
    held_ += std::exchange(pool_[track.pages[index]].has_window, true) ? 0 : 1;
}

void WindowPages::spare(const Track& track, int past) {
  for (int index = first_page(track, past); index < std::ssize(track.pages); ++index)
    pool_[track.pages[index]].window_used = clock_;
}

void WindowPages::mark_boundary(const Track& track, int size) {
  for (int index = first_page(track, size - 1); evicts() && index < end_page(track, size); ++index)
    pool_[track.pages[index]].at_boundary = true;
}

void WindowPages::copied(PageId from, PageId to) {
  if (!evicts()) return;
  held_ += std::exchange(pool_[to].has_window, true) ? 0 : 1;
  if (!pool_[from].has_window) discard(to);
}

void WindowPages::discard(PageId page) {
  limits_.discard(page);
  pool_[page].has_window = false;
  --held_;
}

bool WindowPages::evict(int count) {
  for (; count > 0; --count) {
    // Boundaries may take half the room. The rest is for the latest pages, where a cold prompt's last turn
    // lies.
    int boundaries = 0;
    for (PageId page = 0; page < pool_.touched(); ++page)
      boundaries += pool_[page].has_window && pool_[page].at_boundary && pool_[page].holders > 0 ? 1 : 0;
    const auto worth = [&](PageId page) {
      const PagePool::State& state = pool_[page];
      return std::tuple(state.holders > 0, state.at_boundary && 2 * boundaries <= limits_.pages,
                        state.window_used);
    };
    PageId victim = -1;
    for (PageId page = 0; page < pool_.touched(); ++page) {
      if (!pool_[page].has_window || pool_[page].window_used == clock_) continue;
      if (victim < 0 || worth(page) < worth(victim)) victim = page;
    }
    if (victim < 0) return false;
    discard(victim);
  }
  return true;
}

}  // namespace octavo::cache
