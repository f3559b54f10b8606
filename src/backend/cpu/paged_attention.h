#pragma once

#include <span>
#include <vector>

#include "backend/cpu/kv_store.h"
#include "backend/cpu/row_plan.h"
#include "backend/cpu/weights.h"

namespace octavo::cpu {

// The part of a layer between its Q, K and V projections and its output projection.
class PagedAttention {
 public:
  PagedAttention(const model::ModelSpec& spec, const Kernels& kernels, base::ThreadPool& pool,
                 KvStore& store);

  // Once for each batch. The plan must last until the next call.
  void prepare(const RowPlan& plan);

  // Where the projections go: each row is its queries, then its keys, then its values.
  const base::RowBuffer<float>& projections() const { return projections_; }

  // Norms and rotates the projections, and writes the keys and values to the cache.
  void store(int layer, const Layer& weights, bool with_queries);

  void attend(int layer, std::span<const RowRun> runs);

  const float* output(int row) const { return outputs_[row]; }

 private:
  void place_head(float* head, const std::vector<float>& norm, int row, float factor) const;
  void store_head(int layer, const Layer& weights, int r, int kv_head, bool with_queries);
  void attend_run(int layer, int kv_head, RowRun run, int thread);

  // A side branch's ancestors lie scattered. This lines them up behind the past, in a copy of its last tile.
  void line_up_branch(int layer, int kv_head, const PlannedRow& row, std::byte* tiles) const;

  const model::ModelSpec& spec_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  KvStore& store_;
  int group_;  // query heads for each KV head
  float query_factor_;
  const RowPlan* plan_ = nullptr;
  base::RowBuffer<float> projections_, outputs_;
  base::RowBuffer<float> rotations_;  // each row's cosines, then its sines
  base::RowBuffer<Query> queries_;    // by thread
  base::RowBuffer<std::byte> branch_tiles_;
  int branch_tiles_each_ = 0;  // for each thread
};

}  // namespace octavo::cpu
