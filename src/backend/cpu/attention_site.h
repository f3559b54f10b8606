#pragma once

#include "backend/cpu/kv_store.h"
#include "backend/cpu/row_plan.h"

namespace octavo::cpu {

// The kernels work on this many elements of an attention head at a time.
inline constexpr int kHeadSizeMultiple = 16;

// Unused queries after each thread's own keep the threads off each other's cache lines.
inline constexpr int kSpareQueries = 4;

// One layer's attention for one batch: where its queries, keys, values and results lie.
struct AttentionSite {
  const float* float_query(int row, int head) const { return queries[row] + head * spec.head_size; }
  float* output(int row, int head) const { return outputs[row] + head * spec.head_size; }

  int end_seen_by(int row) const;  // The slot after the last one that the row attends to.

  // Returns a query that has seen no key yet, only its head's sink.
  Query start_query(int row, int head) const;
  // The same without the sink, for some spans alone. Its weighted values are summed in `out`.
  Query start_part(int row, int head, float* out) const;
  void finish_query(const Query& query) const;

  const std::byte* tile(const backend::Segment& segment, int slot, int kv_head) const {
    return store.tile(segment.pages[slot / store.page_tokens()], slot % store.page_tokens(), layer, kv_head);
  }

  void attend(const Span& span, std::span<Query> batch) const {
    kernels.attend[static_cast<int>(store.type())](span, batch.data(), static_cast<int>(batch.size()));
  }

  const model::Attention& spec;
  const Kernels& kernels;
  const KvStore& store;
  const RowPlan& plan;
  int layer;  // The one that has the KV.
  const base::RowBuffer<float>& queries;
  const base::RowBuffer<QuantisedVector>& quantised_queries;  // Only with a quantised KV cache.
  const base::RowBuffer<float>& outputs;
  const float* sinks;  // By head, or null.
};

}  // namespace octavo::cpu
