#include "backend/cpu/paged_attention.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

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

void scale(float* values, int count, float factor) {
  for (float* end = values + count; values < end; values += 16) {
    for (int i = 0; i < 16; ++i) values[i] *= factor;
  }
}

}  // namespace

PagedAttention::PagedAttention(const model::ModelSpec& spec, const Kernels& kernels, base::ThreadPool& pool,
                               KvStore& store)
    : spec_(spec),
      kernels_(kernels),
      pool_(pool),
      store_(store),
      group_(spec.heads / spec.kv_heads),
      query_factor_(1 / std::sqrt(static_cast<float>(spec.head_size))),
      projections_((spec.heads + 2 * spec.kv_heads) * spec.head_size + kStagger),
      outputs_(padded(spec.heads * spec.head_size) + kStagger),
      rotations_(spec.head_size),
      queries_(kMaxRunRows * group_ + 4),  // the spare ones keep threads off each other's cache lines
      branch_tiles_(store.tile_bytes()) {
  queries_.reserve(pool.size());
}

void PagedAttention::prepare(const RowPlan& plan) {
  plan_ = &plan;
  const int rows = static_cast<int>(plan.rows.size());
  projections_.reserve(rows);
  outputs_.reserve(rows);
  rotations_.reserve(rows);
  for (const PlannedRow& row : plan.rows) {
    if (row.ancestors != row.index) {
      branch_tiles_each_ = std::max(branch_tiles_each_, row.ancestors / kTileTokens + 2);
    }
  }
  branch_tiles_.reserve(branch_tiles_each_ * pool_.size());

  const int half = spec_.head_size / 2;
  pool_.run(rows, [&](int row, int) {
    for (int i = 0; i < half; ++i) {
      std::tie(rotations_[row][i], rotations_[row][half + i]) =
          spec_.rope.turn(plan.rows[row].row->position, i);
    }
  });
}

void PagedAttention::place_head(float* head, const std::vector<float>& norm, int row, float factor) const {
  const int size = spec_.head_size;
  if (!norm.empty()) kernels_.rms_norm(head, norm.data(), size, size, spec_.norm_epsilon, head);
  rotate(head, head + size / 2, rotations_[row], rotations_[row] + size / 2, size / 2, factor);
}

void PagedAttention::store_head(int layer, const Layer& weights, int r, int kv_head, bool with_queries) {
  const int size = spec_.head_size;
  for (int head = kv_head * group_; with_queries && head < (kv_head + 1) * group_; ++head) {
    place_head(projections_[r] + head * size, weights.q_norm, r, query_factor_);
  }
  const PlannedRow& row = plan_->rows[r];
  if (row.row->read_only) return;
  float* key = projections_[r] + (spec_.heads + kv_head) * size;
  place_head(key, weights.k_norm, r, 1);
  store_.write(store_.slot(row.segment->page_tables[0], row.segment->past + row.index), layer, kv_head, key,
               key + spec_.kv_heads * size);
}

// Neighbouring heads go together, so that a row is read in long stretches.
void PagedAttention::store(int layer, const Layer& weights, bool with_queries) {
  constexpr int kHeadsEach = 8;
  const int parts = (spec_.kv_heads + kHeadsEach - 1) / kHeadsEach;
  pool_.run(static_cast<int>(plan_->runs.size()) * parts, [&](int task, int) {
    const RowRun run = plan_->runs[task / parts];
    const int first_head = task % parts * kHeadsEach;
    for (int r = run.first; r < run.first + run.count; ++r) {
      for (int head = first_head; head < std::min(first_head + kHeadsEach, spec_.kv_heads); ++head) {
        store_head(layer, weights, r, head, with_queries);
      }
    }
  });
}

void PagedAttention::attend(int layer, std::span<const RowRun> runs) {
  const int count = static_cast<int>(runs.size());
  pool_.run(spec_.kv_heads * count,
            [&](int task, int thread) { attend_run(layer, task / count, runs[task % count], thread); });
}

void PagedAttention::line_up_branch(int layer, int kv_head, const PlannedRow& row, std::byte* tiles) const {
  const backend::Segment& segment = *row.segment;
  const auto tile_of = [&](int index) {
    return store_.tile(store_.slot(segment.page_tables[0], index), layer, kv_head);
  };
  std::memcpy(tiles, tile_of(segment.past), store_.tile_bytes());
  int place = segment.past % kTileTokens + row.ancestors;
  for (int index = row.index; index >= 0; index = segment.rows[index].parent, --place) {
    store_.copy_row(tile_of(segment.past + index), (segment.past + index) % kTileTokens,
                    tiles + place / kTileTokens * store_.tile_bytes(), place % kTileTokens);
  }
}

void PagedAttention::attend_run(int layer, int kv_head, RowRun run, int thread) {
  const int size = spec_.head_size;
  const int window = spec_.windows[layer];
  const PlannedRow& first_row = plan_->rows[run.first];
  const backend::Segment& segment = *first_row.segment;

  const std::span<Query> queries(queries_[thread], run.count * group_);
  for (int i = 0; i < run.count * group_; ++i) {
    const int r = run.first + i / group_;
    const int column = (kv_head * group_ + i % group_) * size;
    const int end = segment.past + plan_->rows[r].ancestors + 1;
    queries[i] = {.values = projections_[r] + column,
                  .out = outputs_[r] + column,
                  .first = std::max(window > 0 ? end - window : 0, std::min(spec_.first_slot, end - 1)),
                  .end = end,
                  .max = -std::numeric_limits<float>::infinity(),
                  .sum = 0};
    std::fill_n(queries[i].out, size, 0.0F);
  }

  const bool is_branch = first_row.ancestors != first_row.index;
  const int first_copied_tile = is_branch ? segment.past / kTileTokens : std::numeric_limits<int>::max();
  if (is_branch) line_up_branch(layer, kv_head, first_row, branch_tiles_[thread * branch_tiles_each_]);

  const int end_tile = (queries.back().end + kTileTokens - 1) / kTileTokens;
  for (int tile = queries.front().first / kTileTokens; tile < end_tile;) {
    Span span{{}, tile / kSpanTiles * kSpanTokens, size};
    do {
      span.tiles[tile % kSpanTiles] =
          tile >= first_copied_tile
              ? branch_tiles_[thread * branch_tiles_each_ + tile - first_copied_tile]
              : store_.tile(store_.slot(segment.page_tables[0], tile * kTileTokens), layer, kv_head);
    } while (++tile < end_tile && tile % kSpanTiles != 0);
    kernels_.attend[static_cast<int>(store_.type())](span, queries.data(), static_cast<int>(queries.size()));
  }
  for (const Query& query : queries) scale(query.out, size, 1 / query.sum);
}

}  // namespace octavo::cpu
