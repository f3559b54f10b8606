#pragma once

#include "backend/cpu/kv_store.h"
#include "backend/cpu/row_plan.h"

namespace octavo::cpu {

// One layer's attention for one batch: where its queries, keys, values and results lie.
struct AttentionSite {
  int group() const { return spec.heads / spec.kv_heads; }  // query heads for each KV head
  const float* float_query(int row, int head) const { return queries[row] + head * spec.head_size; }
  float* output(int row, int head) const { return outputs[row] + head * spec.head_size; }

  // A query that has seen nothing yet, and gathers into `out`.
  Query start_query(int row, int head, float* out) const;
  void finish_query(const Query& query) const;

  const std::byte* tile(const backend::Segment& segment, int slot, int kv_head) const {
    return store.tile(store.slot(segment.pages, slot), layer, kv_head);
  }

  void attend(const Span& span, std::span<Query> some) const {
    kernels.attend[static_cast<int>(store.type())](span, some.data(), static_cast<int>(some.size()));
  }

  const model::ModelSpec& spec;
  const Kernels& kernels;
  const KvStore& store;
  const RowPlan& plan;
  int layer;
  const base::RowBuffer<float>& queries;
  const base::RowBuffer<ByteHead>& byte_queries;  // for a q8 cache
  const base::RowBuffer<float>& outputs;
};

// How many ByteHeads' room one takes with its levels.
inline int byte_head_stride(int head_size) { return 1 + head_size / static_cast<int>(sizeof(ByteHead)); }

}  // namespace octavo::cpu
