#pragma once

#include <vector>

#include "engine/schedule/scheduler.h"
#include "engine/speculation/eagle_head.h"

namespace octavo::engine {

// Keeps an EAGLE-3 head's keys and values in step with the model's: whenever a step writes a slot, the head
// writes it too, from the features of the token before. Between steps each track holds one token's features.
// One that lacks them, as after a prefix hit or a rewind, runs that one token again, read-only.
class HeadFeed {
 public:
  HeadFeed(const EagleHead& head, int hidden_size)
      : head_(head), taps_(head.feature_layers().size() * hidden_size) {}

  // Runs the batch, whose segments are those of the shares, and then the head.
  void forward(backend::Backend& model, backend::Batch batch, std::span<const Scheduler::Share> shares);

  // Gives a share's track the features of one of its rows, which must now be in its place.
  void keep(int share, const backend::Segment& segment, int row, cache::Track& track) const;

 private:
  void add_reruns(std::span<const Scheduler::Share> shares, int first_tap);
  void add_head_segment(const backend::Segment& segment, int first_tap, const float* before);

  const EagleHead& head_;
  std::vector<backend::Segment> segments_, head_segments_;
  std::vector<backend::Row> reruns_, head_rows_;
  std::vector<int> first_taps_, rerun_taps_;  // by share; -1 for no rerun
  base::RowBuffer<float> taps_;
};

}  // namespace octavo::engine
