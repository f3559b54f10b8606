#pragma once

#include <optional>
#include <vector>

#include "backend/cpu/dense_attention.h"
#include "backend/cpu/sparse_attention.h"

namespace octavo::cpu {

// What `rotate_and_store` does to the projections besides RoPE, in the same pass.
struct QkvOptions {
  bool has_queries = true;
  const float* q_norm = nullptr;
  const float* k_norm = nullptr;
  const float* v_norm = nullptr;
  std::optional<model::QueryScale> query_scale;
};

// The part of a layer between its Q, K and V projections and its output projection.
class PagedAttention {
 public:
  PagedAttention(const model::ModelSpec& spec, const Kernels& kernels, base::ThreadPool& pool, KvStore& store,
                 const std::optional<SparseSettings>& sparse);

  int sparse_block() const { return sparse_ ? sparse_->block() : 0; }
  backend::PairCount pairs() const { return sparse_ ? sparse_->pairs() : backend::PairCount(); }

  // Call it once for each batch. The plan must last until the next call.
  void prepare(const RowPlan& plan);

  // The caller writes each row's queries here, then its keys, and then its values.
  const base::RowBuffer<float>& projections() const { return projections_; }

  // Applies RoPE to the queries and keys, and writes the keys and values to the KV cache.
  void rotate_and_store(int layer, const QkvOptions& options);

  AttentionSite site(int layer, const float* sinks = nullptr) const {
    return {spec_.attention(layer),
            kernels_,
            store_,
            *plan_,
            spec_.attention(layer).kv_source.value_or(layer),
            projections_,
            quantised_queries_,
            outputs_,
            sinks};
  }
  void attend(int layer, const AttentionWork& work, const float* sinks);

  float* output(int row) const { return outputs_[row]; }

 private:
  void rotate_head(int layer, int row, float* head, const float* norm, float factor) const;
  void rotate_queries(int layer, const QkvOptions& options, int row, int kv_head);
  void store_kv(int layer, const QkvOptions& options, int row, int kv_head);

  const model::ModelSpec& spec_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  KvStore& store_;
  const RowPlan* plan_ = nullptr;
  base::RowBuffer<float> projections_, outputs_;
  base::RowBuffer<QuantisedVector> quantised_queries_;
  std::vector<float> score_scales_;  // By layer. They are applied to the queries.

  // Layers with the same RoPE share a table, which holds `max_pairs_` cosines and then as many sines.
  int max_pairs_;
  std::vector<const model::Rope*> ropes_;  // By table.
  std::vector<int> rope_tables_;           // By layer.
  base::RowBuffer<float> rotations_;       // [rows * tables, 2 * max_pairs_]

  DenseAttention dense_;
  std::optional<SparseAttention> sparse_;
};

}  // namespace octavo::cpu
