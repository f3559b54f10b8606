#pragma once

#include <vector>

#include "backend/paired_backend.h"
#include "engine/speculation/draft_head.h"
#include "engine/step/model_pass.h"

namespace octavo::engine {

// A forward pass that also keeps an EAGLE-3 head's KV complete: the head writes every slot that the model
// writes, from the model's features of the token before.
//
// Between steps each sequence holds the features of its last stored token. One that lacks them, as after a
// prefix hit or a rewind, reruns that one token without writing its KV. A recurrent state has those features
// with it.
class EaglePass final : public ModelPass {
 public:
  EaglePass(backend::PairedBackend& model, const DraftHead& head, int hidden_size)
      : ModelPass(model),
        paired_(model),
        head_(head),
        features_(head.feature_layers().size() * hidden_size) {}

  void prepare(const backend::Batch& batch, std::span<const PlannedJob> planned) override;
  bool advance() override;
  void after_commit(std::size_t segment, int row, cache::KvSequence& sequence) override;

 private:
  // Where a segment's features are, as rows of `features_`.
  struct FeatureRows {
    int first = 0;      // Those of its own rows start here.
    int previous = -1;  // Those of the token before its first row, or -1 if the head does not need them.
  };

  void add_head_segment(const backend::Segment& segment, const FeatureRows& features);

  const backend::PairedBackend& paired_;
  const DraftHead& head_;
  std::vector<backend::Segment> model_segments_;  // The step's segments, and then one for each rerun.
  std::vector<backend::Row> rerun_rows_;
  std::vector<backend::Segment> head_segments_;
  std::vector<backend::Row> head_rows_;
  std::vector<FeatureRows> feature_rows_;
  // A row for each row of the model's batch, and then copies of the features that the sequences held.
  base::RowBuffer<float> features_;
};

}  // namespace octavo::engine
