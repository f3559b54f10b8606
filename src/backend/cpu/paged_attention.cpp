#include "backend/cpu/paged_attention.h"

#include <algorithm>
#include <cmath>

namespace octavo::cpu {
namespace {

// Keeps the rows of a buffer whose width is a power of two out of each other's cache sets.
constexpr int kStagger = 16;

// In pieces of a fixed length, which the compiler vectorises.
void rotate(float* __restrict low, float* __restrict high, const float* __restrict cosines,
            const float* __restrict sines, int count, float factor) {
  for (int piece = 0; piece < count; piece += 8) {
    for (int i = piece; i < piece + 8; ++i) {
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
      query_factor_(1 / std::sqrt(static_cast<float>(spec.head_size))),
      projections_((spec.heads + 2 * spec.kv_heads) * spec.head_size + kStagger),
      outputs_(padded(spec.heads * spec.head_size) + kStagger),
      byte_queries_(store.type() == KvType::q8 ? spec.heads * byte_head_stride(spec.head_size) : 0),
      rotations_(spec.second_rope ? 2 * spec.head_size : spec.head_size),
      dense_(spec, pool, store) {
  if (store.type() == KvType::q8) query_factor_ /= static_cast<float>(spec.head_size & -spec.head_size);
  if (sparse) sparse_.emplace(spec, *sparse, pool);
}

void PagedAttention::prepare(const RowPlan& plan) {
  plan_ = &plan;
  const int rows = static_cast<int>(plan.rows.size());
  for (base::RowBuffer<float>* buffer : {&projections_, &outputs_, &rotations_}) buffer->reserve(rows);
  byte_queries_.reserve(rows);
  dense_.prepare(plan);

  const int half = spec_.head_size / 2;
  pool_.run(rows, [&](int row, int) {
    const auto write = [&](const model::Rope& rope, float* out) {
      for (int i = 0; i < half; ++i)
        std::tie(out[i], out[half + i]) = rope.turn(plan.rows[row].row->position, i);
    };
    write(spec_.rope, rotations_[row]);
    if (spec_.second_rope) write(*spec_.second_rope, rotations_[row] + spec_.head_size);
  });
}

void PagedAttention::place_head(int layer, float* head, const std::vector<float>& norm, int row,
                                float factor) const {
  const int size = spec_.head_size;
  const float* cosines = rotations_[row] + (spec_.has_second_rope(layer) ? size : 0);
  if (!norm.empty()) kernels_.rms_norm(head, norm.data(), size, size, spec_.norm_epsilon, head);
  rotate(head, head + size / 2, cosines, cosines + size / 2, size / 2, factor);
}

void PagedAttention::place_query(int layer, const Layer& weights, int row, int head) {
  const int size = spec_.head_size;
  float* query = projections_[row] + head * size;
  place_head(layer, query, weights.q_norm, row, query_factor_);
  if (store_.type() != KvType::q8) return;
  kernels_.spread_outliers(query, size);
  kernels_.quantize_head(query, size, byte_queries_[row] + head * byte_head_stride(size));
}

void PagedAttention::store_head(int layer, const Layer& weights, int r, int kv_head, bool with_queries) {
  const int size = spec_.head_size;
  const int group = spec_.heads / spec_.kv_heads;
  for (int i = 0; with_queries && i < group; ++i) place_query(layer, weights, r, kv_head * group + i);
  const PlannedRow& row = plan_->rows[r];
  if (row.row->read_only) return;
  float* key = projections_[r] + (spec_.heads + kv_head) * size;
  place_head(layer, key, weights.k_norm, r, 1);
  store_.write(store_.slot(row.segment->pages, row.segment->past + row.index), layer, kv_head, key,
               key + spec_.kv_heads * size);
}

// Neighbouring heads go together, so that a row is read in long stretches.
void PagedAttention::store(int layer, const Layer& weights, bool with_queries) {
  constexpr int kHeadsEach = 8;
  const int parts = (spec_.kv_heads + kHeadsEach - 1) / kHeadsEach;
  pool_.run(static_cast<int>(plan_->work.runs.size()) * parts, [&](int task, int) {
    const RowRun run = plan_->work.runs[task / parts];
    const int first_head = task % parts * kHeadsEach;
    for (int r = run.first; r < run.first + run.count; ++r) {
      for (int head = first_head; head < std::min(first_head + kHeadsEach, spec_.kv_heads); ++head) {
        store_head(layer, weights, r, head, with_queries);
      }
    }
  });
}

// A window is short, so it is always dense.
void PagedAttention::attend(int layer, const AttentionWork& work) {
  if (!sparse_ || spec_.windows[layer] > 0) return dense_.attend(site(layer), work.runs);
  sparse_->attend(site(layer), work);
  dense_.attend(site(layer), work.dense_runs);
}

}  // namespace octavo::cpu
