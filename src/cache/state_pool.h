#pragma once

#include <span>
#include <vector>

#include "cache/kv_sequence.h"

namespace octavo::cache {

// Shares the states of a model's recurrent layers. A state is written by one step and never changes after it,
// so forks share it, and a failed step leaves the one before it whole. A state that stands at the end of a
// full page can be that page's snapshot, from which every sequence that holds the page can resume.
//
// A step allocates nothing here. `reserve` must not overlap a forward pass.
class StatePool {
 public:
  // A sequence that runs needs two: the one that it reads, and the one that it writes.
  static constexpr int kPerWriter = 2;
  // A long prompt has a snapshot at least this often, in tokens, while there is room.
  static constexpr int kSnapshotInterval = 2048;

  StatePool(int capacity, int pages, int page_tokens);

  bool is_used() const { return !states_.empty(); }  // False if the model has no recurrent layers.
  int capacity() const { return static_cast<int>(states_.size()); }
  StateId snapshot_of(PageId page) const { return is_used() ? snapshots_[page] : kNoState; }

  // Gives the sequence the latest state that stands at or before `position`, which must not be past its
  // stored slots: its own, a snapshot, or the empty one.
  void restore(KvSequence& sequence, int position);

  // Whether the sequence is a writer, or could become one without taking the states that writers need.
  bool has_room_for(const KvSequence& sequence) const;

  // Makes the sequence a writer, and gives it a state to write. Returns false if there is none.
  bool reserve(KvSequence& sequence);

  // The written state becomes the sequence's own, and at the end of a page that page's snapshot. Of the
  // snapshots that are not `lasting`, a sequence leaves only its last two.
  void commit(KvSequence& sequence, int position, bool lasting);

  // The pages whose snapshots are worth their room in a file, by index: the sequence's first, which follows
  // its system prompt; its last lasting one, from before its latest answer; and its last before `position`.
  std::vector<int> pages_worth_storing(const KvSequence& sequence, int position) const;

  void end_writing(KvSequence& sequence);
  void release(SequenceState& state);
  SequenceState share(const SequenceState& state);
  void drop_snapshot(PageId page);   // Call it before a page gets other contents.
  std::vector<bool> in_use() const;  // By state.

  // Throws unless the reference counts agree with these sequences, which must be all.
  void check(std::span<const KvSequence* const> sequences) const;

 private:
  struct State {
    int sequences = 0;
    PageId page = kNoPage;  // The page whose snapshot it is.
    bool is_lasting = false;
    std::uint64_t used = 0;
  };

  void release(StateId id);
  StateId take();
  void thin_out_snapshots(const KvSequence& sequence, int newest_index);

  int page_tokens_;
  std::vector<State> states_;
  std::vector<StateId> free_;       // The last was freed last, so its memory is committed already.
  std::vector<StateId> snapshots_;  // By page.
  int writers_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace octavo::cache
