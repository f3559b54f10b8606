#include "cache/window_pages.h"

#include <tuple>
#include <utility>

namespace octavo::cache {

// This reaches one slot further back than the row at `past` sees, so that the row before it can be rerun.
int WindowPages::first_page(const KvSequence& sequence, int past) const {
  if (sequence.is_reordered() || sequence.needs_all_windows) return 0;
  return std::max(past - limits_.window, 0) / page_tokens_;
}

int WindowPages::end_page(const KvSequence& sequence, int end) const {
  return std::min(end / page_tokens_ + (end % page_tokens_ > 0 ? 1 : 0),
                  static_cast<int>(sequence.pages.size()));
}

int WindowPages::max_rows() const {
  if (!evicts()) return std::numeric_limits<int>::max();
  return std::max(limits_.pages / 2 - limits_.window / page_tokens_ - kSlackPages, 1) * page_tokens_;
}

// Giving up a page moves the window back, where another part may be missing.
int WindowPages::usable_slots(const KvSequence& sequence, int past) const {
  if (!evicts()) return sequence.stored;
  for (int kept = sequence.stored;;) {
    const int end = end_page(sequence, kept);
    int index = first_page(sequence, std::min(past, kept));
    while (index < end && pool_[sequence.pages[index]].has_window) ++index;
    if (index >= end) return kept;
    kept = index * page_tokens_;
  }
}

int WindowPages::count_missing(const KvSequence& sequence, int past, int end) const {
  int missing = 0;
  for (int index = first_page(sequence, past); index < end_page(sequence, end); ++index) {
    if (!pool_[sequence.pages[index]].has_window) ++missing;
  }
  return missing;
}

void WindowPages::add_missing(const KvSequence& sequence, int past, int end) {
  for (int index = first_page(sequence, past); index < end_page(sequence, end); ++index)
    add(sequence.pages[index]);
}

void WindowPages::add(PageId page) {
  if (!std::exchange(pool_[page].has_window, true)) ++held_;
}

void WindowPages::protect(const KvSequence& sequence, int past) {
  for (int index = first_page(sequence, past); index < std::ssize(sequence.pages); ++index)
    pool_[sequence.pages[index]].window_used = clock_;
}

void WindowPages::mark_message_end(const KvSequence& sequence, int size) {
  if (!evicts()) return;
  for (int index = first_page(sequence, size - 1); index < end_page(sequence, size); ++index)
    pool_[sequence.pages[index]].ends_message = true;
}

void WindowPages::note_copy(PageId from, PageId to) {
  if (!evicts()) return;
  add(to);
  if (!pool_[from].has_window) discard(to);
}

void WindowPages::discard(PageId page) {
  limits_.discard(page);
  pool_[page].has_window = false;
  --held_;
}

PageId WindowPages::choose_victim() const {
  // The ends of messages are favoured only while they take at most half the room. The other half is for the
  // latest pages, which hold the last turns of a chat that was prefilled in one piece.
  int message_ends = 0;
  for (PageId page = 0; page < pool_.touched(); ++page) {
    if (pool_[page].has_window && pool_[page].ends_message && pool_.references(page) > 0) ++message_ends;
  }
  const bool favours_message_ends = 2 * message_ends <= limits_.pages;
  const auto priority = [&](PageId page) {
    return std::tuple(pool_.references(page) > 0, favours_message_ends && pool_[page].ends_message,
                      pool_[page].window_used);
  };
  PageId victim = kNoPage;
  for (PageId page = 0; page < pool_.touched(); ++page) {
    if (!pool_[page].has_window || pool_[page].window_used == clock_) continue;
    if (victim == kNoPage || priority(page) < priority(victim)) victim = page;
  }
  return victim;
}

bool WindowPages::evict(int count) {
  for (; count > 0; --count) {
    const PageId victim = choose_victim();
    if (victim == kNoPage) return false;
    discard(victim);
  }
  return true;
}

}  // namespace octavo::cache
