#pragma once

#include <span>

#include "backend/cpu/attention_site.h"
#include "base/thread_pool.h"

namespace octavo::cpu {

// Exact attention. A task is one KV head of a run of rows, so that all their queries read each tile together.
// If that makes too few tasks for the threads, as when one sequence decodes, each span of positions is a task
// too.
class DenseAttention {
 public:
  DenseAttention(const model::ModelSpec& spec, base::ThreadPool& pool, const KvStore& store);

  // The longest runs that leave each thread enough tasks.
  static int run_rows(int rows, int kv_heads, int threads);

  void prepare(const RowPlan& plan);
  void attend(const AttentionSite& site, std::span<const RowRun> runs);

 private:
  struct Task {
    RowRun run;
    int kv_head;
  };

  static Task task_at(int index, std::span<const RowRun> runs);

  // Starts the task's queries. They sum into the site's outputs, or side by side into `out` if it is given.
  static std::span<Query> start(const AttentionSite& site, Task task, Query* queries, float* out = nullptr);

  // Attends to the spans from `first` to `end`, as far as the queries see them. It prefetches `next_span` of
  // `next`, with which the thread will probably go on.
  void attend_spans(const AttentionSite& site, Task task, std::span<Query> queries, int first, int end,
                    Task next, int next_span, int thread);
  // `widest` is the most queries that a task has.
  void attend_by_span(const AttentionSite& site, std::span<const RowRun> runs, int first, int end,
                      int widest);

  base::ThreadPool& pool_;
  base::RowBuffer<Query> queries_;  // By thread, or by task when the spans are split.
  base::RowBuffer<Query> parts_;    // Partial results, each for a single span.
  base::RowBuffer<float> part_outputs_;
  base::RowBuffer<std::byte> branch_tiles_;
  int branch_tiles_per_thread_ = 0;
};

}  // namespace octavo::cpu
