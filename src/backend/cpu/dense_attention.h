#pragma once

#include <span>

#include "backend/cpu/attention_site.h"
#include "base/thread_pool.h"

namespace octavo::cpu {

// Exact attention. A task is one KV head of a run of rows, so that all their queries read each tile together.
// If that makes too few tasks for the threads, as when one sequence decodes, each span is a task too.
class DenseAttention {
 public:
  DenseAttention(const model::ModelSpec& spec, base::ThreadPool& pool, const KvStore& store);

  void prepare(const RowPlan& plan);
  void attend(const AttentionSite& site, std::span<const RowRun> runs);

 private:
  struct Task {
    RowRun run;
    int kv_head;
  };

  static Task task_at(int index, std::span<const RowRun> runs);

  // The queries gather into the outputs, or else side by side from `out` on.
  static std::span<Query> start(const AttentionSite& site, Task task, Query* queries, float* out = nullptr);

  // Those of the spans from `first` to `end` that the queries see. The thread will likely go on with `next`.
  void attend_spans(const AttentionSite& site, Task task, std::span<Query> queries, int first, int end,
                    Task next, int next_span, int thread);
  void attend_by_span(const AttentionSite& site, std::span<const RowRun> runs, int first, int end,
                      int widest);

  base::ThreadPool& pool_;
  int most_queries_;                // of a task
  base::RowBuffer<Query> queries_;  // by thread, or by task when spans are tasks
  base::RowBuffer<Query> parts_;    // of single spans
  base::RowBuffer<float> part_outputs_;
  base::RowBuffer<std::byte> branch_tiles_;
  int branch_tiles_each_ = 0;  // for each thread
};

}  // namespace octavo::cpu
