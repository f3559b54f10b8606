#pragma once

#include "backend/openvino/module/lm_head.h"
#include "backend/openvino/module/program.h"
#include "backend/openvino/slices.h"

namespace octavo::openvino {

// The host's work for the current slice: it fills the graphs' inputs, runs them, and hands out their outputs.
// All that it refers to must outlive it.
class SliceRunner {
 public:
  struct Shared {
    const model::Model& model;
    Token pad_token;
    const backend::Batch& batch;
    const Slices& slice;
    PlacedCache& cache;
    LmHead& lm_head;
  };

  // Chooses the program's tier, and writes the inputs.
  SliceRunner(const Shared& shared, Program& program, const KvPool& pool);

  // Runs about one layer, and returns true once the slice is done. Only the last call writes to the KV cache.
  bool advance();

 private:
  int position(int column) const { return column < slice_.size() ? slice_[column].row->position : 0; }

  void write_embeddings(Token pad_token);
  void write_eagle3_inputs(const model::Eagle3& eagle3);
  void write_rotations(int layer);
  void write_query_scales(int layer, const model::QueryScale& scale);
  bool wants_output() const;
  void store_new_rows();
  void hand_out(int column);

  const model::Model& model_;
  const model::ModelSpec& spec_;
  const backend::Batch& batch_;
  const Slices& slice_;
  PlacedCache& cache_;
  LmHead& lm_head_;
  Program& program_;
};

}  // namespace octavo::openvino
