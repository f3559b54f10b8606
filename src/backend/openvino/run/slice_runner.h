#pragma once

#include "backend/cpu/recurrent_layers.h"
#include "backend/openvino/run/lm_head.h"
#include "backend/openvino/run/program.h"
#include "backend/openvino/slices.h"
#include "model/layer_embeddings.h"

namespace octavo::openvino {

// The host's work for the current slice: it fills the graphs' inputs, runs them and its own steps between
// them, and hands out their outputs. All that it refers to must outlive it.
class SliceRunner {
 public:
  struct Shared {
    const model::LayerEmbeddings& layer_embeddings;
    const backend::Batch& batch;
    const Slices& slice;
    KvCache& cache;
    cpu::RecurrentLayers& recurrent;
    base::ThreadPool& pool;
    LmHead& lm_head;
    std::vector<float>& scratch;
  };

  // Chooses the program's tier, and writes the inputs.
  SliceRunner(const Shared& shared, Program& program);

  // Runs one step, and returns true once the slice is done. Only the last call writes to the KV cache.
  bool advance();

 private:
  int position(int column) const { return column < slice_.size() ? slice_[column].row->position : 0; }
  HostRows rows_of(Port port) const { return HostRows(program_.tensor(port)); }
  float* scratch_for(const HostRows& rows) const;

  void write_embeddings();
  void write_head_inputs();
  void write_attention_inputs(int layer);
  void write_rotations(int layer);
  bool wants_output() const;
  void recur(int layer) const;
  void mix_experts(int layer) const;
  void store_new_rows() const;
  void hand_out(int column) const;

  Shared shared_;
  const GraphSource& source_;
  const model::ModelSpec& spec_;
  const Slices& slice_;
  Program& program_;
  std::span<const Program::Instruction> instructions_left_;
};

}  // namespace octavo::openvino
