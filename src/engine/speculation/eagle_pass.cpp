#include "engine/speculation/eagle_pass.h"

namespace octavo::engine {

void EaglePass::prepare(const backend::Batch& batch, std::span<const PlannedJob> planned) {
  int rows = 0;
  feature_rows_.clear();
  for (const backend::Segment& segment : batch.segments) {
    feature_rows_.push_back({.first = rows});
    rows += static_cast<int>(segment.rows.size());
  }
  // Segments point into these buffers, so they must not grow later.
  int end_of_copies = rows + static_cast<int>(planned.size());
  features_.reserve(end_of_copies);
  rerun_rows_.clear();
  rerun_rows_.reserve(planned.size());
  head_rows_.clear();
  head_rows_.reserve(rows);

  model_segments_.assign(batch.segments.begin(), batch.segments.end());
  head_segments_.clear();
  for (std::size_t i = 0; i < planned.size(); ++i) {
    const cache::KvSequence& sequence = planned[i].job->sequence;
    const backend::Segment& segment = batch.segments[i];
    const bool needs_previous = segment.past > 0 && !segment.rows.front().read_only;
    const bool has_state = segment.state.before != cache::kNoState;
    if (needs_previous && (has_state || segment.past == sequence.features_end)) {
      feature_rows_[i].previous = --end_of_copies;
      std::ranges::copy(
          has_state ? std::span<const float>(paired_.features_of(segment.state.before)) : sequence.features,
          features_[end_of_copies]);
    } else if (needs_previous) {
      feature_rows_[i].previous = rows++;
      const int slot = segment.past - 1;
      rerun_rows_.push_back({.token = sequence.tokens[slot], .position = slot, .read_only = true});
      model_segments_.push_back({segment.stage, segment.pages, slot, {&rerun_rows_.back(), 1}});
      model_segments_.back().adapter = segment.adapter;
    }
    add_head_segment(segment, feature_rows_[i]);
  }

  backend::Batch extended = batch;
  extended.segments = model_segments_;
  extended.tap_layers = head_.feature_layers();
  extended.taps = {features_[0], features_[rows]};
  ModelPass::prepare(extended, planned);
}

// Read-only rows cost the head nothing, because no output is wanted of them.
void EaglePass::add_head_segment(const backend::Segment& segment, const FeatureRows& features) {
  for (backend::Row row : segment.rows) {
    const int input = row.parent < 0 ? features.previous : features.first + row.parent;
    row.input = input < 0 ? nullptr : features_[input];
    row.rope_offsets = {};  // The rows of its drafts have none either.
    row.wants_logits = false;
    row.wants_features = false;
    head_rows_.push_back(row);
  }
  head_segments_.push_back(
      {segment.stage, segment.pages, segment.past, std::span(head_rows_).last(segment.rows.size())});
}

bool EaglePass::advance() {
  if (!ModelPass::advance()) return false;
  head_.backend().forward({head_segments_});
  return true;
}

void EaglePass::after_commit(std::size_t segment, int row, cache::KvSequence& sequence) {
  const float* features = features_[feature_rows_[segment].first + row];
  sequence.features.assign(features, features + features_.stride());
  sequence.features_end = model_segments_[segment].rows[row].position + 1;
  if (const cache::StateId state = model_segments_[segment].state.after; state != cache::kNoState)
    std::ranges::copy(sequence.features, paired_.features_of(state).begin());
}

}  // namespace octavo::engine
