#include "cache/state_pool.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.h"

namespace octavo::cache {

StatePool::StatePool(int capacity, int pages, int page_tokens)
    : page_tokens_(page_tokens),
      states_(capacity),
      free_(capacity),
      snapshots_(capacity > 0 ? pages : 0, kNoState) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

void StatePool::restore(KvSequence& sequence, int position) {
  if (sequence.state.position > position) release(sequence.state);
  for (int pages = position / page_tokens_; pages * page_tokens_ > sequence.state.position; --pages) {
    const StateId snapshot = snapshot_of(sequence.pages[pages - 1]);
    if (snapshot == kNoState) continue;
    release(sequence.state);
    sequence.state = share({snapshot, pages * page_tokens_});
    states_[snapshot].is_lasting = true;
    states_[snapshot].used = ++clock_;
  }
}

bool StatePool::has_room_for(const KvSequence& sequence) const {
  return !is_used() || sequence.writes_states || (writers_ + 1) * kPerWriter <= capacity();
}

bool StatePool::reserve(KvSequence& sequence) {
  if (!is_used() || sequence.next_state != kNoState) return true;
  if (!has_room_for(sequence)) return false;
  sequence.next_state = take();
  if (sequence.next_state == kNoState) return false;
  if (!std::exchange(sequence.writes_states, true)) ++writers_;
  return true;
}

// Without a free state, it evicts the least recently used snapshot that no sequence holds.
StateId StatePool::take() {
  if (free_.empty()) {
    const auto is_held = [](const State& state) { return state.sequences > 0; };
    const State& oldest = *std::ranges::min_element(
        states_, {}, [&](const State& state) { return std::pair(is_held(state), state.used); });
    if (is_held(oldest)) return kNoState;
    drop_snapshot(oldest.page);
  }
  const StateId id = free_.back();
  free_.pop_back();
  states_[id] = {.sequences = 1};
  return id;
}

void StatePool::commit(KvSequence& sequence, int position, bool lasting) {
  release(sequence.state);
  sequence.state = {std::exchange(sequence.next_state, kNoState), position};
  if (position % page_tokens_ != 0) return;
  const int index = position / page_tokens_ - 1;
  StateId& snapshot = snapshots_[sequence.pages[index]];
  if (snapshot == kNoState) snapshot = sequence.state.id;
  State& state = states_[snapshot];
  state.page = sequence.pages[index];
  state.is_lasting |= lasting;
  state.used = ++clock_;
  thin_out_snapshots(sequence, index);
}

void StatePool::thin_out_snapshots(const KvSequence& sequence, int newest_index) {
  bool has_spared_one = false;
  for (int index = newest_index - 1; index >= std::max(newest_index - kSnapshotInterval / page_tokens_, 0);
       --index) {
    const StateId snapshot = snapshots_[sequence.pages[index]];
    if (snapshot == kNoState) continue;
    if (std::exchange(has_spared_one, true) && !states_[snapshot].is_lasting)
      drop_snapshot(sequence.pages[index]);
  }
}

std::vector<int> StatePool::pages_worth_storing(const KvSequence& sequence, int position) const {
  int first = -1, last_lasting = -1, last = -1;
  for (int index = 0; index < std::min(position, sequence.stored) / page_tokens_; ++index) {
    const StateId snapshot = snapshot_of(sequence.pages[index]);
    if (snapshot == kNoState) continue;
    if (first < 0) first = last_lasting = index;
    if (states_[snapshot].is_lasting) last_lasting = index;
    last = index;
  }
  if (first < 0) return {};
  std::vector pages{first, last_lasting, last};
  pages.erase(std::unique(pages.begin(), pages.end()), pages.end());
  return pages;
}

void StatePool::end_writing(KvSequence& sequence) {
  release(std::exchange(sequence.next_state, kNoState));
  if (std::exchange(sequence.writes_states, false)) --writers_;
}

void StatePool::release(SequenceState& state) { release(std::exchange(state, {}).id); }

void StatePool::release(StateId id) {
  if (id != kNoState && --states_[id].sequences == 0 && states_[id].page == kNoPage) free_.push_back(id);
}

SequenceState StatePool::share(const SequenceState& state) {
  if (state.id != kNoState) ++states_[state.id].sequences;
  return state;
}

void StatePool::drop_snapshot(PageId page) {
  const StateId id = snapshot_of(page);
  if (id == kNoState) return;
  snapshots_[page] = kNoState;
  states_[id].page = kNoPage;
  if (states_[id].sequences == 0) free_.push_back(id);
}

std::vector<bool> StatePool::in_use() const {
  std::vector<bool> used(states_.size(), true);
  for (const StateId id : free_) used[id] = false;
  return used;
}

void StatePool::check(std::span<const KvSequence* const> sequences) const {
  std::vector<int> holders(states_.size());
  for (const KvSequence* sequence : sequences) {
    if (sequence->state.position > sequence->stored) fail(ErrorKind::internal, "a state is ahead of its KV");
    for (const StateId id : {sequence->state.id, sequence->next_state}) {
      if (id != kNoState) ++holders[id];
    }
  }
  for (StateId id = 0; id < capacity(); ++id) {
    const State& state = states_[id];
    const bool is_free = state.sequences == 0 && state.page == kNoPage;
    if (holders[id] != state.sequences || std::ranges::count(free_, id) != (is_free ? 1 : 0) ||
        (state.page != kNoPage && snapshots_[state.page] != id))
      fail(ErrorKind::internal, "recurrent state {} is miscounted", id);
  }
  if (std::ranges::count(sequences, true, &KvSequence::writes_states) != writers_)
    fail(ErrorKind::internal, "the writers of recurrent states are miscounted");
}

}  // namespace octavo::cache
