#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "cache/salt.h"
#include "cache/slots.h"
#include "octavo/token.h"

namespace octavo::cache {

inline constexpr int kNotReordered = std::numeric_limits<int>::max();

// The recurrent layers' state after a sequence's first `position` tokens.
struct SequenceState {
  StateId id = kNoState;  // At position 0 there is none.
  int position = 0;
};

struct SlotRange {
  int begin, end;
};

// A sequence's tokens, and the page table of their KV. Only Cache changes the page table.
struct KvSequence {
  int size() const { return static_cast<int>(tokens.size()); }
  bool is_reordered() const { return reordered_from != kNotReordered; }

  // The leading slots that hold what a fresh run would compute, and so may serve other sequences.
  int reusable() const { return is_shareable ? std::min(stored, reordered_from) : 0; }

  // The one of `whole_ranges` that a cut before `slot` would divide, or null.
  const SlotRange* range_cut_by(int slot) const {
    const auto found = std::ranges::upper_bound(whole_ranges, slot, {}, &SlotRange::end);
    return found != whole_ranges.end() && found->begin < slot ? &*found : nullptr;
  }

  std::vector<Token> tokens;
  std::vector<PageId> pages;
  int stored = 0;                      // The number of leading tokens whose KV is in the pages.
  int reordered_from = kNotReordered;  // The lowest slot that Sequence::reorder has changed.
  int sparse_end = 0;                  // Whole pages before this slot are computed with sparse attention.
  Salt salt{};
  bool may_go_to_disk = true;
  bool is_shareable = true;  // An encoder's KV depends on later tokens, so it serves no other sequence.
  int adapter = kNoAdapter;
  // In order. A step may not end inside one, as its rows see each other.
  std::vector<SlotRange> whole_ranges;

  bool has_job = false;            // A job for it is in the scheduler's queue.
  bool writing = false;            // It has reserved the slots after `stored`.
  bool pinned = false;             // It is being saved or loaded, and must not be preempted.
  bool needs_all_windows = false;  // It is about to be reordered, so its sliding-window KV must all stay.

  // For a model with recurrent layers. Only StatePool changes these.
  SequenceState state;  // It is never past `stored`.
  StateId next_state = kNoState;
  bool writes_states = false;

  // For a head that drafts: the model's features of the token in slot features_end - 1.
  std::vector<float> features;
  int features_end = 0;  // 0 if there are no features.
};

}  // namespace octavo::cache
