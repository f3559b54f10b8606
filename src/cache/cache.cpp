#include "cache/cache.h"

#include <utility>

#include "base/fail.h"

namespace octavo::cache {

Cache::Cache(int pages, int page_tokens, Copier copier, WindowPages::Limits windows)
    : page_tokens_(page_tokens),
      copier_(std::move(copier)),
      pool_(pages),
      tree_(pool_, page_tokens),
      windows_(pool_, page_tokens, std::move(windows)) {
  filled_.reserve(pages);
  matched_.reserve(pages);
  copies_.reserve(std::max(page_tokens, 64));
}

std::int64_t Cache::slot(const Track& track, int index) const {
  return std::int64_t{track.pages[index / page_tokens_]} * page_tokens_ + index % page_tokens_;
}

int Cache::pages_in_tracks() const {
  int count = 0;
  for (PageId page = 0; page < pool_.touched(); ++page)
    count += pool_.holders(page) > (tree_.holds(page) ? 1 : 0) ? 1 : 0;
  return count;
}

PageId Cache::take_page() {
  const PageId page = pool_.take();
  filled_.resize(pool_.touched());
  filled_[page] = page_tokens_;
  return page;
}

void Cache::unshare(Track& track, int page_index) {
  const int first = page_index * page_tokens_;
  const PageId copy = take_page();
  copies_.clear();
  for (int index = first; index < std::min(track.stored, first + page_tokens_); ++index) {
    copies_.push_back({slot(track, index), std::int64_t{copy} * page_tokens_ + index - first});
  }
  try {
    copier_(copies_);
  } catch (...) {
    pool_.release(copy);
    throw;
  }
  pool_[copy].kind = kind(track, page_index);
  windows_.copied(track.pages[page_index], copy);
  pool_.release(std::exchange(track.pages[page_index], copy));
}

void Cache::set_sparse_end(Track& track, int sparse_end) {
  track.sparse_end = sparse_end;
  for (int index = 0; !track.is_altered() && index < pages_for(track.stored); ++index) {
    if (!may_serve(kind(track, index), (index + 1) * page_tokens_, sparse_end))
      truncate(track, index * page_tokens_);
  }
}

void Cache::reuse_prefix(Track& track) {
  if (track.is_altered()) return;
  const int matched = tree_.match(track, matched_);
  if (matched <= track.stored) return;
  track.pages.reserve(matched_.size());
  truncate(track, 0);
  for (const PageId page : matched_) {
    pool_.share(page);
    track.pages.push_back(page);
  }
  track.stored = matched;
  commit(track, matched);
}

bool Cache::reserve(Track& track, int slots) {
  if (slots <= track.stored) return true;
  const int tail = track.stored / page_tokens_;
  const int tail_rows = track.stored % page_tokens_;
  const auto must_copy = [&] {
    return !track.writing && tail_rows > 0 && pool_.holders(track.pages[tail]) > 1 &&
           filled_[track.pages[tail]] != tail_rows;
  };
  const int missing = pages_for(slots) - static_cast<int>(track.pages.size());
  if (!tree_.make_free(missing + (must_copy() ? 1 : 0))) return false;

  track.pages.reserve(pages_for(std::max(slots, static_cast<int>(track.tokens.capacity()))));
  if (must_copy()) unshare(track, tail);
  if (tail_rows > 0) filled_[track.pages[tail]] = page_tokens_;
  track.writing = true;
  for (int i = 0; i < missing; ++i) track.pages.push_back(take_page());
  return true;
}

void Cache::commit(Track& track, int stored, std::optional<PageKind> given) {
  for (int index = pages_for(track.stored); index < pages_for(stored); ++index) {
    const bool was_sparse = (index + 1) * page_tokens_ <= std::min(stored, track.sparse_end);
    const bool follows_exact = index == 0 || kind(track, index - 1) == PageKind::exact;
    pool_[track.pages[index]].kind = std::max(given.value_or(was_sparse ? PageKind::sparse : PageKind::exact),
                                              follows_exact ? PageKind::exact : PageKind::after_sparse);
  }
  track.stored = stored;
  tree_.publish(std::span(track.tokens).first(track.faithful()), track.salt, track.pages);
}

void Cache::end_writing(Track& track) {
  if (track.writing && track.stored % page_tokens_ > 0) {
    filled_[track.pages[track.stored / page_tokens_]] = track.stored % page_tokens_;
  }
  track.writing = false;
  for (; std::ssize(track.pages) > pages_for(track.stored); track.pages.pop_back())
    pool_.release(track.pages.back());
}

void Cache::truncate(Track& track, int stored) {
  end_writing(track);
  track.stored = std::min(track.stored, stored);
  if (track.stored < track.featured) track.featured = 0;
  if (track.stored <= track.altered_from) track.altered_from = kNeverAltered;
  end_writing(track);
}

void Cache::fork(const Track& from, Track& to) {
  to.tokens = from.tokens;
  to.features = from.features;
  to.pages.assign(from.pages.begin(), from.pages.begin() + pages_for(from.stored));
  for (const PageId page : to.pages) pool_.share(page);
  to.stored = from.stored;
  to.featured = from.featured;
  to.salt = from.salt;
  to.sparse_end = from.sparse_end;
  to.altered_from = from.altered_from;
}

bool Cache::move_slots(Track& track, std::span<const int> from, std::span<const int> to) {
  for (const int index : to) {
    if (index >= track.stored || pool_.holders(track.pages[index / page_tokens_]) == 1) continue;
    if (!tree_.make_free(1)) return false;
    unshare(track, index / page_tokens_);
  }
  copies_.clear();
  for (std::size_t i = 0; i < to.size(); ++i) copies_.push_back({slot(track, from[i]), slot(track, to[i])});
  copier_(copies_);
  if (std::ranges::any_of(to, [&](int index) { return index < track.featured; })) track.featured = 0;
  return true;
}

void Cache::check(std::span<const Track* const> tracks) const {
  std::vector<int> holders(pool_.touched());
  for (const Track* track : tracks) {
    if (!track->writing && std::ssize(track->pages) != pages_for(track->stored)) {
      fail(ErrorKind::internal, "a sequence stores {} tokens in {} pages", track->stored,
           track->pages.size());
    }
    for (const PageId page : track->pages) ++holders[page];
  }
  int in_use = 0;
  int windows = 0;
  for (PageId page = 0; page < pool_.touched(); ++page) {
    const int found = holders[page] + (tree_.holds(page) ? 1 : 0);
    if (found != pool_.holders(page)) {
      fail(ErrorKind::internal, "page {} counts {} holders and has {}", page, pool_.holders(page), found);
    }
    if (found > 0) ++in_use;
    if (pool_[page].has_window) ++windows;
  }
  if (windows != windows_.held()) fail(ErrorKind::internal, "the sliding window's pages are miscounted");
  if (in_use + pool_.free() != pool_.capacity()) fail(ErrorKind::internal, "the pool has lost a page");
}

}  // namespace octavo::cache
