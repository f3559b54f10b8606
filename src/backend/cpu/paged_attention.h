#pragma once

#include <optional>
#include <vector>

#include "backend/cpu/dense_attention.h"
#include "backend/cpu/sparse_attention.h"
#include "backend/cpu/weights.h"

namespace octavo::cpu {

// The part of a layer between its Q, K and V projections and its output projection.
class PagedAttention {
 public:
  PagedAttention(const model::ModelSpec& spec, const Kernels& kernels, base::ThreadPool& pool, KvStore& store,
                 const std::optional<SparseSettings>& sparse);

  int sparse_block() const { return sparse_ ? sparse_->block() : 0; }
  backend::PairCount pairs() const { return sparse_ ? sparse_->pairs() : backend::PairCount(); }

  // Once for each batch. The plan must last until the next call.
  void prepare(const RowPlan& plan);

  // Where the projections go: each row is its queries, then its keys, then its values.
  const base::RowBuffer<float>& projections() const { return projections_; }

  // Norms and rotates the projections, and writes the keys and values to the cache.
  void store(int layer, const Layer& weights, bool with_queries);

  AttentionSite site(int layer) const {
    return {spec_, kernels_, store_, *plan_, layer, projections_, byte_queries_, outputs_};
  }
  void attend(int layer, const AttentionWork& work);

  const float* output(int row) const { return outputs_[row]; }

 private:
  void place_head(int layer, float* head, const std::vector<float>& norm, int row, float factor) const;
  void place_query(int layer, const Layer& weights, int row, int head);
  void store_head(int layer, const Layer& weights, int r, int kv_head, bool with_queries);

  const model::ModelSpec& spec_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  KvStore& store_;
  float query_factor_;
  const RowPlan* plan_ = nullptr;
  base::RowBuffer<float> projections_, outputs_;
  base::RowBuffer<ByteHead> byte_queries_;
  base::RowBuffer<float>
      rotations_;  // each row's cosines, then its sines; then those of the window's own RoPE
  DenseAttention dense_;
  std::optional<SparseAttention> sparse_;
};

}  // namespace octavo::cpu
