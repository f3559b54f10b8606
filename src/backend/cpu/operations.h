#pragma once

#include <map>

#include "backend/cpu/expert_mixer.h"
#include "backend/cpu/paged_attention.h"
#include "backend/cpu/projector.h"
#include "backend/cpu/recurrent_layers.h"

namespace octavo::cpu {

// The operations of model/forward.h, and the buffers that they work in. A result is a view of a buffer that a
// later operation may reuse. The constructor's arguments must outlive it.
class Operations {
 public:
  // A norm is not computed at once. Whichever operation reads the rows applies it on the way, which saves a
  // pass over memory and a barrier.
  struct Rows {
    const base::RowBuffer<float>* values;  // Each row is padded with zeros.
    int width;
    const float* norm = nullptr;
    int norm_parts = 1;
    const float* norm_bias = nullptr;  // Only a layer norm has one.
  };

  // A mixer's inputs and results are in the buffers of PagedAttention or of RecurrentLayers.
  using MixerInput = QkvOptions;
  struct MixerOutput {
    bool is_gated = false;  // merge_heads applies the gates.
  };

  Operations(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
             base::ThreadPool& pool, KvStore& store, RecurrentLayers& recurrent,
             const std::optional<SparseSettings>& sparse);

  // Makes the batch's rows live. The batch must last until the pass ends.
  void prepare(const backend::Batch& batch);

  void use_prefetching(Prefetching prefetching) { projector_.use_prefetching(prefetching); }

  // The operations work on the live rows. These two drop the others, also from the residual stream.
  void keep_output_rows();
  void keep_logits_rows();

  // Only the output rows are needed from this layer's attention on. Call `plan_output_rows` before any later
  // layer.
  int last_layer_of_all_rows() const { return last_layer_of_all_rows_; }
  void plan_output_rows();

  int live_rows() const { return static_cast<int>(live_.size()); }
  int plan_index(int live_row) const { return live_[live_row]; }
  const PlannedRow& planned(int live_row) const { return plan_.rows[live_[live_row]]; }
  backend::PairCount pairs() const { return attention_.pairs(); }

  Rows embed();
  Rows start_residual(const Rows& x);
  Rows norm(const Rows& x, model::WeightId weight, int parts = 1) const;  // `x` must have no norm pending.
  Rows apply_norm(const Rows& x);
  Rows zeros();
  void scale(const Rows& residual, model::WeightId weight);
  Rows concat(const Rows& first, const Rows& second);
  // It lasts until the next call with that width. `reader` is a matrix that reads it, if that may have a
  // rotation.
  const Activations& pack(const Rows& x, const Linear* reader = nullptr);
  Rows project(const Activations& x, model::WeightId weight);
  Rows project(const Rows& x, model::WeightId weight) { return project(pack(x), weight); }
  void add(const Rows& residual, const Rows& x);
  void project_and_add(const Rows& residual, const Activations& x, model::WeightId weight);
  void project_and_add(const Rows& residual, const Rows& x, model::WeightId weight) {
    project_and_add(residual, pack(x), weight);
  }

  MixerInput project_qkv(const Rows& x, int layer);
  MixerInput norm_qk(MixerInput qkv, model::WeightId q_weight, model::WeightId k_weight) const;
  MixerInput norm_values(MixerInput qkv, model::WeightId weight) const;
  MixerInput scale_queries(MixerInput qkv, int layer) const;
  MixerInput rotate_and_store(const MixerInput& qkv, int layer);
  MixerOutput attend(const MixerInput& qkv, int layer);
  static MixerOutput gate_heads(MixerOutput /*attended*/) { return {.is_gated = true}; }
  MixerInput project_recurrent(const Rows& x, int layer);
  MixerOutput recur(const MixerInput& projections, int layer);
  const Activations& merge_heads(MixerOutput mixed, int layer);

  const Activations& gate(const Rows& x, int layer, const model::Mlp& mlp);
  void route(const Activations& x, int layer);
  void add_experts(const Rows& sum, const Activations& x, int layer);
  void make_layer_inputs(const Rows& embeddings);
  Rows gate_layer_input(const Rows& x, int layer);
  Rows project_to_features(const Rows& x);
  void write_logits(const Rows& x);

  template <class FromFeatures, class FromState>
  Rows choose_state(const FromFeatures& from_features, const FromState& from_state) {
    if (batch_->input == backend::Input::features)
      return apply_norm(from_features(read_inputs(features_, spec_.drafting_head->feature_size)));
    return apply_norm(from_state(read_inputs(residual_, spec_.hidden_size)));
  }

 private:
  template <class Body>
  void for_each_row(const Body& body);

  // One row with its norm applied, and padded with zeros. It lasts until the thread's next call.
  const float* read(const Rows& x, int row, int thread) const;
  void set_row(Activations& packed, int row, const float* values, const Linear* reader, int thread) const;
  float* apply_gates(const model::Attention& spec, int plan_row) const;
  Rows read_inputs(const base::RowBuffer<float>& buffer, int width);
  template <class Predicate>
  void keep_rows(const Predicate& is_kept);
  void note_row_adapters();

  const model::ModelSpec& spec_;
  const Weights& weights_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  AdapterProducts adapters_;
  Projector projector_;
  PagedAttention attention_;
  RecurrentLayers& recurrent_;
  ExpertMixer experts_;

  const backend::Batch* batch_ = nullptr;
  RowPlan plan_;
  std::vector<int> live_;                // For each row of the buffers below, its row in the plan.
  const AttentionWork* work_ = nullptr;  // The live rows, as attention takes them.
  int last_layer_of_all_rows_ = 0;

  base::RowBuffer<float> residual_;
  base::RowBuffer<float> branch_;  // A result that is not added to the residual at once.
  base::RowBuffer<float> features_, embeddings_, joined_;    // Only a head has these.
  base::RowBuffer<float> sum_;                               // Of an MLP and the experts beside it.
  base::RowBuffer<float> layer_inputs_, gated_layer_input_;  // For all the layers, and for one.
  base::RowBuffer<float> output_gates_;                      // By row of the plan.
  base::RowBuffer<float> normed_, norm_part_, layer_embeddings_, rotated_;  // By thread.
  std::map<int, Activations> inputs_, gated_;                               // By width.
};

}  // namespace octavo::cpu
