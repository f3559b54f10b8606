#include "backend/cpu/paged_attention.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "backend/cpu/packed_matrix.h"

namespace octavo::cpu {
namespace {

using model::Attention;

int qkv_size(const Attention& attention) { return attention.query_size() + 2 * attention.kv_size(); }
int quantised_queries_size(const Attention& attention) {
  return attention.heads * quantised_head_stride(attention.head_size);
}

// With a q8 KV cache, the Hadamard transform multiplies each score by the largest power of two that divides
// the head size.
float score_scale(int head_size, KvType type) {
  const float scale = 1 / std::sqrt(static_cast<float>(head_size));
  return type == KvType::q8 ? scale / static_cast<float>(head_size & -head_size) : scale;
}

// The inner loop has a fixed length, so that the compiler vectorises it.
void rotate(float* __restrict low, float* __restrict high, const float* __restrict cosines,
            const float* __restrict sines, int count, float factor) {
  constexpr int kPiece = kHeadSizeMultiple / 2;
  for (int piece = 0; piece < count; piece += kPiece) {
    for (int i = piece; i < piece + kPiece; ++i) {
      const float x = low[i];
      const float y = high[i];
      low[i] = (x * cosines[i] - y * sines[i]) * factor;
      high[i] = (y * cosines[i] + x * sines[i]) * factor;
    }
  }
}

}  // namespace

PagedAttention::PagedAttention(const model::ModelSpec& spec, const Kernels& kernels, base::ThreadPool& pool,
                               KvStore& store, const std::optional<SparseSettings>& sparse)
    : spec_(spec),
      kernels_(kernels),
      pool_(pool),
      store_(store),
      projections_(spec.largest(qkv_size) + kStaggerFloats),
      outputs_(padded(spec.largest(&Attention::query_size)) + kStaggerFloats),
      quantised_queries_(is_quantised(store.type()) ? spec.largest(quantised_queries_size) : 0),
      score_scales_(spec.layers.size()),
      max_pairs_(spec.largest(&Attention::head_size) / 2),
      rope_tables_(spec.layers.size()),
      rotations_(2 * max_pairs_),
      dense_(spec, pool, store) {
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (!spec.layers[layer].has_attention()) continue;
    score_scales_[layer] = score_scale(spec.attention(layer).head_size, store.type());
    const int first = spec.first_layer_with_same(&Attention::rope, layer);
    rope_tables_[layer] = first < layer ? rope_tables_[first] : static_cast<int>(ropes_.size());
    if (first == layer) ropes_.push_back(&spec.attention(layer).rope);
  }
  if (sparse) sparse_.emplace(spec, *sparse, pool);
}

void PagedAttention::prepare(const RowPlan& plan) {
  for (const PlannedRow& row : plan.rows)
    store_.commit(store_.slot(row.segment->pages, row.segment->past + row.index));
  plan_ = &plan;
  const int rows = static_cast<int>(plan.rows.size());
  const int tables = static_cast<int>(ropes_.size());
  projections_.reserve(rows);
  outputs_.reserve(rows);
  quantised_queries_.reserve(rows);
  rotations_.reserve(rows * tables);
  dense_.prepare(plan);

  pool_.run(rows, [&](int row, int) {
    for (int table = 0; table < tables; ++table) {
      float* out = rotations_[row * tables + table];
      for (int pair = 0; pair < max_pairs_; ++pair) {
        const model::CosSin rotation =
            ropes_[table]->rotation(plan.rows[row].row->position, pair, plan.rows[row].row->rope_offsets);
        out[pair] = rotation.cosine;
        out[max_pairs_ + pair] = rotation.sine;
      }
    }
  });
}

void PagedAttention::rotate_head(int layer, int row, float* head, const float* norm, float factor) const {
  const int size = spec_.attention(layer).head_size;
  const float* cosines = rotations_[row * static_cast<int>(ropes_.size()) + rope_tables_[layer]];
  if (norm != nullptr) kernels_.rms_norm(head, norm, size, size, spec_.norm_epsilon, head);
  rotate(head, head + size / 2, cosines, cosines + max_pairs_, size / 2, factor);
}

void PagedAttention::rotate_queries(int layer, const QkvOptions& options, int row, int kv_head) {
  const Attention& attention = spec_.attention(layer);
  const int size = attention.head_size;
  const int group = attention.group();
  float factor = score_scales_[layer];
  if (options.query_scale) factor *= options.query_scale->at(plan_->rows[row].row->position);
  for (int head = kv_head * group; head < (kv_head + 1) * group; ++head) {
    float* query = projections_[row] + head * size;
    rotate_head(layer, row, query, options.q_norm, factor);
    if (is_quantised(store_.type()))
      store_.quantise_like_key(query, size, quantised_queries_[row] + head * quantised_head_stride(size));
  }
}

void PagedAttention::store_kv(int layer, const QkvOptions& options, int row, int kv_head) {
  const Attention& attention = spec_.attention(layer);
  const PlannedRow& planned = plan_->rows[row];
  float* key = projections_[row] + attention.query_size() + kv_head * attention.head_size;
  rotate_head(layer, row, key, options.k_norm, 1);
  float* value = key + attention.kv_size();
  if (options.v_norm != nullptr)
    kernels_.rms_norm(value, options.v_norm, attention.head_size, attention.head_size, spec_.norm_epsilon,
                      value);
  const backend::Segment& segment = *planned.segment;
  const bool fits =
      store_.write(store_.slot(segment.pages, segment.past + planned.index), layer, kv_head, key, value);
  if (!fits && segment.is_out_of_range != nullptr) std::atomic_ref(*segment.is_out_of_range) = true;
}

// A task takes neighbouring KV heads, so that it reads each row in long stretches.
void PagedAttention::rotate_and_store(int layer, const QkvOptions& options) {
  constexpr int kKvHeadsPerTask = 8;
  const int kv_heads = spec_.attention(layer).kv_heads;
  const bool has_own_kv = !spec_.attention(layer).kv_source;
  const int parts = (kv_heads + kKvHeadsPerTask - 1) / kKvHeadsPerTask;
  pool_.run(static_cast<int>(plan_->work.runs.size()) * parts, [&](int task, int) {
    const RowRun run = plan_->work.runs[task / parts];
    const int first_head = task % parts * kKvHeadsPerTask;
    for (int row = run.first; row < run.first + run.count; ++row) {
      for (int head = first_head; head < std::min(first_head + kKvHeadsPerTask, kv_heads); ++head) {
        if (options.has_queries) rotate_queries(layer, options, row, head);
        if (has_own_kv && !plan_->rows[row].row->read_only) store_kv(layer, options, row, head);
      }
    }
  });
}

// A sliding window is short, so its attention is always dense.
void PagedAttention::attend(int layer, const AttentionWork& work, const float* sinks) {
  if (!sparse_ || spec_.attention(layer).window > 0) return dense_.attend(site(layer, sinks), work.runs);
  sparse_->attend(site(layer, sinks), work);
  dense_.attend(site(layer, sinks), work.dense_runs);
}

}  // namespace octavo::cpu
