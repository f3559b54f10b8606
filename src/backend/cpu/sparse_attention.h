#pragma once

#include <mutex>
#include <vector>

#include "backend/cpu/block_selector.h"
#include "base/thread_pool.h"

namespace octavo::cpu {

// XAttention. The blocks that an attention head keeps are passed to the dense kernel as if they were the
// whole past. So the other blocks are never read, and keeping every block gives the same bits as dense
// attention.
class SparseAttention {
 public:
  SparseAttention(const model::ModelSpec& spec, const SparseSettings& settings, base::ThreadPool& pool);

  int block() const { return block_; }

  // The total of all segments that have asked for a count. Any thread may call it at any time.
  backend::PairCount pairs() const;

  // Attends for the work's blocks. Its dense runs are only counted.
  void attend(const AttentionSite& site, const AttentionWork& work);

 private:
  void attend_head(const AttentionSite& site, RowRun rows, int head, std::span<const int> kept, int thread);
  void count(const AttentionSite& site, RowRun rows, std::int64_t dropped_blocks);

  int block_;
  base::ThreadPool& pool_;
  std::vector<BlockSelector> selectors_;  // By thread.
  base::RowBuffer<Query> queries_;        // By thread.
  std::vector<int> dropped_;              // The number of blocks that each task dropped.
  mutable std::mutex pairs_mutex_;
  backend::PairCount pairs_;
};

}  // namespace octavo::cpu
