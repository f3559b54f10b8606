#pragma once

#include <span>

#include "backend/cpu/attention_site.h"
#include "backend/cpu/cpu_backend.h"

namespace octavo::cpu {

// XAttention's choice of the key blocks that a block of queries attends to. Each thread has one.
class BlockSelector {
 public:
  BlockSelector(const model::ModelSpec& spec, const SparseSettings& settings);

  // Makes room for the first `blocks` blocks of a sequence.
  void reserve(int blocks);

  // Scores the block of rows for every query head of one KV head.
  void estimate(const AttentionSite& site, RowRun rows, int kv_head);

  // Returns the key blocks to keep for one of those query heads, in ascending order. The last is the queries'
  // own.
  std::span<const int> select(const AttentionSite& site, int head_in_group);

 private:
  void write_patterns(const AttentionSite& site, RowRun rows, int kv_head);
  void sum_masses(const AttentionSite& site, int head_in_group);

  SparseSettings settings_;
  int groups_per_block_;  // A group is `stride` neighbouring queries.
  int max_heads_;         // The most query heads that share a KV head.
  int own_block_ = 0;
  std::size_t row_floats_ = 0;
  base::RowBuffer<float> patterns_, keys_;  // As in Antidiagonals, with no gaps between a layer's rows.
  std::vector<float> scores_;               // [query heads, groups_per_block_, row_floats_]
  std::vector<float> masses_;               // The estimated attention to each key block.
  std::vector<int> order_;
};

}  // namespace octavo::cpu
