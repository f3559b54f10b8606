#pragma once

#include <memory>

#include "backend/cpu/expert_mixer.h"
#include "backend/cpu/head_input.h"
#include "backend/cpu/paged_attention.h"
#include "backend/cpu/projector.h"

namespace octavo::cpu {

// The forward pass, and the buffers that it works in. Its arguments must outlive it.
class Transformer {
 public:
  Transformer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
              base::ThreadPool& pool, KvStore& store, const std::optional<SparseSettings>& sparse);

  void forward(const backend::Batch& batch);
  backend::PairCount pairs() const { return attention_.pairs(); }

 private:
  void embed(const backend::Batch& batch);
  void run_layer(int index);
  void project_qkv(const Activations& in, const Layer& layer, bool with_queries);
  void add_to_residual(const Activations& in, const Linear& linear, const std::vector<float>& norm);
  void keep_only_outputs();
  const Activations& normalise(const std::vector<float>& norm);
  void write_features(int layer, std::span<float> features);
  void write_taps(int layer, const backend::Batch& batch);
  void write_logits(std::span<float> logits);

  int rows() const { return static_cast<int>(live_.size()); }

  template <class Body>
  void for_each_row(const Body& body);

  const model::ModelSpec& spec_;
  const Weights& weights_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  Projector projector_;
  PagedAttention attention_;
  RowPlan plan_;
  std::vector<int> live_;  // for each row of the buffers below, its row in the plan
  base::RowBuffer<float> residual_;
  base::RowBuffer<float> branch_;   // what is normed before it joins the residual
  base::RowBuffer<float> scratch_;  // by thread
  Activations normed_, attended_, gated_;
  ExpertMixer experts_;
  std::unique_ptr<HeadInput> head_input_;  // only in an EAGLE-3 head
};

}  // namespace octavo::cpu
