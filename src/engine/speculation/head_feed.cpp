#include "engine/speculation/head_feed.h"

namespace octavo::engine {

void HeadFeed::forward(backend::Backend& model, backend::Batch batch,
                       std::span<const Scheduler::Share> shares) {
  int rows = 0;
  first_taps_.clear();
  for (const backend::Segment& segment : batch.segments) {
    first_taps_.push_back(rows);
    rows += static_cast<int>(segment.rows.size());
  }
  segments_.assign(batch.segments.begin(), batch.segments.end());
  add_reruns(shares, rows);
  const int taps = rows + static_cast<int>(reruns_.size());
  taps_.reserve(taps);
  batch.segments = segments_;
  batch.tap_layers = head_.feature_layers();
  batch.taps = {taps_[0], taps_[taps]};
  model.forward(batch);

  head_segments_.clear();
  head_rows_.clear();
  head_rows_.reserve(rows);  // the segments point into it
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const float* before = rerun_taps_[i] >= 0 ? taps_[rerun_taps_[i]] : shares[i].job->track.features.data();
    add_head_segment(segments_[i], first_taps_[i], segments_[i].past > 0 ? before : nullptr);
  }
  head_.backend().forward({head_segments_});
}

void HeadFeed::add_reruns(std::span<const Scheduler::Share> shares, int first_tap) {
  rerun_taps_.assign(shares.size(), -1);
  reruns_.clear();
  reruns_.reserve(shares.size());  // the segments point into it
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const cache::Track& track = shares[i].job->track;
    const backend::Segment segment = segments_[i];
    if (segment.past == 0 || segment.past == track.featured || segment.rows.front().read_only) continue;
    rerun_taps_[i] = first_tap++;
    const int slot = segment.past - 1;
    reruns_.push_back({.token = track.tokens[slot], .position = slot, .read_only = true});
    segments_.push_back({segment.stage, segment.pages, slot, {&reruns_.back(), 1}});
  }
}

// The backend passes over the read-only rows, as nothing is wanted of them.
void HeadFeed::add_head_segment(const backend::Segment& segment, int first_tap, const float* before) {
  for (backend::Row row : segment.rows) {
    row.wants_logits = row.wants_features = false;
    row.input = row.parent < 0 ? before : taps_[first_tap + row.parent];
    head_rows_.push_back(row);
  }
  head_segments_.push_back(
      {segment.stage, segment.pages, segment.past, std::span(head_rows_).last(segment.rows.size())});
}

void HeadFeed::keep(int share, const backend::Segment& segment, int row, cache::Track& track) const {
  const float* features = taps_[first_taps_[share] + row];
  track.features.assign(features, features + taps_.stride());
  track.featured = segment.rows[row].position + 1;
}

}  // namespace octavo::engine
