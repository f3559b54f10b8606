#include "backend/cpu/sparse_attention.h"

#include <numeric>

namespace octavo::cpu {
namespace {

int first_slot(const AttentionSite& site, RowRun rows) {
  return site.plan.rows[rows.first].segment->past + site.plan.rows[rows.first].index;
}

}  // namespace

SparseAttention::SparseAttention(const model::ModelSpec& spec, const SparseSettings& settings,
                                 base::ThreadPool& pool)
    : block_(settings.block), pool_(pool), queries_(settings.block + kSpareQueries) {
  for (int thread = 0; thread < pool.size(); ++thread) selectors_.emplace_back(spec, settings);
  queries_.reserve(pool.size());
}

backend::PairCount SparseAttention::pairs() const {
  const std::lock_guard lock(pairs_mutex_);
  return pairs_;
}

void SparseAttention::attend(const AttentionSite& site, const AttentionWork& work) {
  const int blocks = static_cast<int>(work.blocks.size());
  const int kv_heads = site.spec.kv_heads;
  for (const RowRun rows : work.blocks) {
    for (BlockSelector& selector : selectors_) selector.reserve(first_slot(site, rows) / block_ + 1);
  }
  dropped_.assign(blocks * kv_heads, 0);
  pool_.run(blocks * kv_heads, [&](int task, int thread) {
    const RowRun rows = work.blocks[task % blocks];
    const int kv_head = task / blocks;
    selectors_[thread].estimate(site, rows, kv_head);
    for (int i = 0; i < site.spec.group(); ++i) {
      const std::span<const int> kept = selectors_[thread].select(site, i);
      attend_head(site, rows, kv_head * site.spec.group() + i, kept, thread);
      dropped_[task % blocks * kv_heads + kv_head] += kept.back() + 1 - static_cast<int>(kept.size());
    }
  });
  for (int index = 0; index < blocks; ++index) {
    const auto own = dropped_.begin() + index * kv_heads;
    count(site, work.blocks[index], std::accumulate(own, own + kv_heads, 0));
  }
  for (const RowRun rows : work.dense_runs) count(site, rows, 0);
}

void SparseAttention::attend_head(const AttentionSite& site, RowRun rows, int head, std::span<const int> kept,
                                  int thread) {
  const backend::Segment& segment = *site.plan.rows[rows.first].segment;
  const int length = static_cast<int>(kept.size()) * block_;
  const std::span<Query> queries(queries_[thread], block_);
  for (int i = 0; i < block_; ++i) {
    queries[i] = site.start_query(rows.first + i, head);
    queries[i].end = length - block_ + i + 1;
  }
  for (int start = 0; start < length; start += kSpanTokens) {
    Span span{{}, start, site.spec.head_size};
    for (int at = start; at < std::min(start + kSpanTokens, length); at += kTileTokens) {
      span.tiles[(at - start) / kTileTokens] =
          site.tile(segment, kept[at / block_] * block_ + at % block_, head / site.spec.group());
    }
    site.attend(span, queries);
  }
  for (const Query& query : queries) site.finish_query(query);
}

void SparseAttention::count(const AttentionSite& site, RowRun rows, std::int64_t dropped_blocks) {
  backend::PairCount* own = site.plan.rows[rows.first].segment->pairs;
  if (own == nullptr) return;
  const std::lock_guard lock(pairs_mutex_);
  for (backend::PairCount* pairs : {own, &pairs_}) {
    pairs->all +=
        (2 * std::int64_t{first_slot(site, rows)} + rows.count + 1) * rows.count / 2 * site.spec.heads;
    pairs->dropped += dropped_blocks * block_ * block_;
  }
}

}  // namespace octavo::cpu
