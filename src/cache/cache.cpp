#include "cache/cache.h"

#include <utility>

#include "base/fail.h"

namespace octavo::cache {
namespace {

constexpr int kReservedCopies = 64;  // Enough for any drafted branch, so that decoding allocates nothing.

}  // namespace

Cache::Cache(int pages, int page_tokens, Copier copier, WindowPages::Limits windows, int states)
    : page_tokens_(page_tokens),
      copier_(std::move(copier)),
      pool_(pages),
      tree_(pool_, page_tokens),
      windows_(pool_, page_tokens, std::move(windows)),
      states_(states, pages, page_tokens) {
  copies_.reserve(std::max(page_tokens, kReservedCopies));
}

std::int64_t Cache::pool_slot(const KvSequence& sequence, int slot) const {
  return std::int64_t{sequence.pages[slot / page_tokens_]} * page_tokens_ + slot % page_tokens_;
}

PageId Cache::take_page() {
  const PageId page = pool_.take();
  states_.drop_snapshot(page);
  pool_[page].claimed_slots = page_tokens_;
  return page;
}

void Cache::drop_free_snapshots() {
  for (PageId page = 0; page < pool_.touched(); ++page) {
    if (pool_.references(page) == 0) states_.drop_snapshot(page);
  }
}

std::vector<bool> Cache::pages_in_use() const {
  std::vector<bool> used(pool_.touched());
  for (PageId page = 0; page < pool_.touched(); ++page) used[page] = pool_.references(page) > 0;
  return used;
}

void Cache::unshare(KvSequence& sequence, int index) {
  const int first = index * page_tokens_;
  const PageId copy = take_page();
  copies_.clear();
  for (int slot = first; slot < std::min(sequence.stored, first + page_tokens_); ++slot)
    copies_.push_back({pool_slot(sequence, slot), std::int64_t{copy} * page_tokens_ + slot - first});
  try {
    copier_(copies_);
  } catch (...) {
    pool_.release(copy);
    throw;
  }
  pool_[copy].kind = kind(sequence, index);
  windows_.note_copy(sequence.pages[index], copy);
  pool_.release(std::exchange(sequence.pages[index], copy));
}

void Cache::set_sparse_end(KvSequence& sequence, int sparse_end) {
  sequence.sparse_end = sparse_end;
  for (int index = 0; !sequence.is_reordered() && index < pages_for(sequence.stored); ++index) {
    if (!may_serve(kind(sequence, index), (index + 1) * page_tokens_, sparse_end))
      truncate(sequence, index * page_tokens_);
  }
}

void Cache::reuse_prefix(KvSequence& sequence) {
  if (sequence.is_reordered()) return;
  const PrefixTree::Match match = tree_.match(sequence);
  if (match.tokens <= sequence.stored) return;
  sequence.pages.reserve(pages_for(match.tokens));  // If this throws, nothing has changed.
  const SequenceState state = states_.share(sequence.state);
  truncate(sequence, 0);
  sequence.state = state;
  for (PageId page = match.page; page != kNoPage; page = tree_.parent(page)) {
    pool_.share(page);
    sequence.pages.push_back(page);
  }
  std::reverse(sequence.pages.begin(), sequence.pages.end());
  sequence.stored = match.tokens;
}

bool Cache::must_copy_last_page(const KvSequence& sequence) const {
  const int used_slots = sequence.stored % page_tokens_;
  if (sequence.writing || used_slots == 0) return false;
  const PageId page = sequence.pages.back();
  return pool_.references(page) > 1 && pool_[page].claimed_slots != used_slots;
}

bool Cache::reserve(KvSequence& sequence, int slots) {
  if (slots <= sequence.stored) return true;
  const int missing = pages_for(slots) - static_cast<int>(sequence.pages.size());
  if (!tree_.make_free(missing + (must_copy_last_page(sequence) ? 1 : 0))) return false;

  // A job reserves room for all the tokens that it may generate, so decoding never grows the page table.
  sequence.pages.reserve(pages_for(std::max(slots, static_cast<int>(sequence.tokens.capacity()))));
  const int last = sequence.stored / page_tokens_;
  if (must_copy_last_page(sequence)) unshare(sequence, last);
  if (sequence.stored % page_tokens_ > 0) {
    pool_[sequence.pages[last]].claimed_slots = page_tokens_;
    states_.drop_snapshot(sequence.pages[last]);
  }
  sequence.writing = true;
  for (int i = 0; i < missing; ++i) sequence.pages.push_back(take_page());
  return true;
}

void Cache::commit(KvSequence& sequence, int stored, std::optional<PageKind> loaded_kind) {
  for (int index = pages_for(sequence.stored); index < pages_for(stored); ++index) {
    const bool was_sparse = (index + 1) * page_tokens_ <= std::min(stored, sequence.sparse_end);
    const bool follows_exact = index == 0 || kind(sequence, index - 1) == PageKind::exact;
    const PageKind own = loaded_kind.value_or(was_sparse ? PageKind::sparse : PageKind::exact);
    pool_[sequence.pages[index]].kind =
        own == PageKind::exact && !follows_exact ? PageKind::after_sparse : own;
  }
  sequence.stored = stored;
  tree_.publish(sequence);
}

void Cache::keep_branch(KvSequence& sequence, std::span<const int> offsets) {
  copies_.clear();
  for (int depth = 0; depth < std::ssize(offsets); ++depth) {
    if (offsets[depth] == depth) continue;
    copies_.push_back({pool_slot(sequence, sequence.stored + offsets[depth]),
                       pool_slot(sequence, sequence.stored + depth)});
  }
  if (!copies_.empty()) copier_(copies_);
}

void Cache::end_writing(KvSequence& sequence) {
  const int used_slots = sequence.stored % page_tokens_;
  if (sequence.writing && used_slots > 0)
    pool_[sequence.pages[sequence.stored / page_tokens_]].claimed_slots = used_slots;
  sequence.writing = false;
  states_.end_writing(sequence);
  for (; std::ssize(sequence.pages) > pages_for(sequence.stored); sequence.pages.pop_back())
    pool_.release(sequence.pages.back());
}

void Cache::truncate(KvSequence& sequence, int stored) {
  end_writing(sequence);  // The slots that are cut off stay claimed, because others may share them.
  sequence.stored = std::min(sequence.stored, stored);
  if (sequence.stored < sequence.state.position) states_.release(sequence.state);
  if (sequence.stored < sequence.features_end) sequence.features_end = 0;
  if (sequence.stored <= sequence.reordered_from) sequence.reordered_from = kNotReordered;
  end_writing(sequence);
}

void Cache::fork(const KvSequence& from, KvSequence& to) {
  to.tokens = from.tokens;
  to.features = from.features;
  to.whole_ranges = from.whole_ranges;
  to.pages.assign(from.pages.begin(), from.pages.begin() + pages_for(from.stored));
  for (const PageId page : to.pages) pool_.share(page);
  to.stored = from.stored;
  to.state = states_.share(from.state);
  to.features_end = from.features_end;
  to.salt = from.salt;
  to.adapter = from.adapter;
  to.may_go_to_disk = from.may_go_to_disk;
  to.sparse_end = from.sparse_end;
  to.reordered_from = from.reordered_from;
}

bool Cache::move_slots(KvSequence& sequence, std::span<const int> from, std::span<const int> to) {
  for (const int slot : to) {
    if (pool_.references(sequence.pages[slot / page_tokens_]) == 1) continue;
    if (!tree_.make_free(1)) return false;
    unshare(sequence, slot / page_tokens_);
  }
  copies_.clear();
  for (std::size_t i = 0; i < to.size(); ++i)
    copies_.push_back({pool_slot(sequence, from[i]), pool_slot(sequence, to[i])});
  copier_(copies_);
  if (std::ranges::min(to) < sequence.features_end) sequence.features_end = 0;
  return true;
}

void Cache::check(std::span<const KvSequence* const> sequences) const {
  states_.check(sequences);
  std::vector<int> holders(pool_.touched());
  for (const KvSequence* sequence : sequences) {
    if (!sequence->writing && std::ssize(sequence->pages) != pages_for(sequence->stored)) {
      fail(ErrorKind::internal, "a sequence stores {} tokens in {} pages", sequence->stored,
           sequence->pages.size());
    }
    for (const PageId page : sequence->pages) ++holders[page];
  }
  int held = 0;
  int idle = 0;
  int windows = 0;
  for (PageId page = 0; page < pool_.touched(); ++page) {
    if (holders[page] != pool_.sequences(page)) {
      fail(ErrorKind::internal, "page {} counts {} sequences and is in {}", page, pool_.sequences(page),
           holders[page]);
    }
    if (pool_.in_tree(page) && tree_.parent(page) != kNoPage && !pool_.in_tree(tree_.parent(page)))
      fail(ErrorKind::internal, "page {} has lost its parent in the prefix tree", page);
    if (holders[page] > 0) ++held;
    if (holders[page] == 0 && pool_.in_tree(page)) ++idle;
    if (pool_[page].has_window) ++windows;
  }
  if (windows != windows_.held()) fail(ErrorKind::internal, "the sliding window's pages are miscounted");
  if (held != pool_.in_sequences() || idle != pool_.idle())
    fail(ErrorKind::internal, "the pool has lost a page");
}

}  // namespace octavo::cache
