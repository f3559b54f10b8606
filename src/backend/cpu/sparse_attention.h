#pragma once

#include <vector>

#include "backend/cpu/block_selector.h"
#include "base/thread_pool.h"

namespace octavo::cpu {

// XAttention. The blocks that a head keeps are lined up as if they were the whole past, so the dense kernel
// never meets the others, and keeping them all gives its very bits.
class SparseAttention {
 public:
  SparseAttention(const model::ModelSpec& spec, const SparseSettings& settings, base::ThreadPool& pool);

  int block() const { return block_; }
  const backend::PairCount& pairs() const { return pairs_; }  // of all the segments that asked for a count

  void attend(const AttentionSite& site, const AttentionWork& work);  // its blocks

 private:
  void attend_head(const AttentionSite& site, RowRun rows, int head, std::span<const int> kept, int thread);
  void count(const AttentionSite& site, RowRun rows, std::int64_t dropped_blocks);

  int block_;
  base::ThreadPool& pool_;
  std::vector<BlockSelector> selectors_;  // by thread, like the next
  base::RowBuffer<Query> queries_;
  std::vector<int> dropped_;  // blocks, by task
  backend::PairCount pairs_;
};

}  // namespace octavo::cpu
