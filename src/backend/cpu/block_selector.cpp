#include "backend/cpu/block_selector.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace octavo::cpu {
namespace {

constexpr int kLocalBlocks = 2;  // before the queries' own, that the peak selection always keeps

}  // namespace

BlockSelector::BlockSelector(const model::ModelSpec& spec, const SparseSettings& settings)
    : settings_(settings),
      groups_each_(settings.block / settings.stride),
      heads_(spec.heads / spec.kv_heads),
      patterns_(spec.head_size * kTileTokens),
      keys_(spec.head_size * kTileTokens) {
  patterns_.reserve(heads_ * groups_each_);
  keys_.reserve(kEstimateTokens / kTileTokens);
}

void BlockSelector::reserve(int blocks) {
  // The kernels write and read a little past the end.
  row_floats_ = std::max<std::size_t>(row_floats_, blocks * groups_each_ + kEstimateTokens);
  scores_.resize(heads_ * groups_each_ * row_floats_);
  masses_.reserve(blocks);
  order_.reserve(blocks);
}

// An antidiagonal pairs a query only with keys at odd distances, and so misses half of the heads that copy
// from a fixed distance. The peak selection turns it by one place in each group.
void BlockSelector::write_patterns(const AttentionSite& site, RowRun rows, int kv_head) {
  const int stride = settings_.stride;
  for (int group = 0; group < heads_ * groups_each_; ++group) {
    const int last_row = rows.first + (group % groups_each_ + 1) * stride - 1;
    const int turn = settings_.as_published ? 0 : group % groups_each_;
    for (int lane = 0; lane < kTileTokens; ++lane) {
      const float* query =
          site.float_query(last_row - (lane + turn) % stride, kv_head * heads_ + group / groups_each_);
      float* pattern = patterns_[group] + lane;
      for (int d = 0; d < site.spec.head_size; ++d) pattern[d * kTileTokens] = query[d];
    }
  }
}

void BlockSelector::estimate(const AttentionSite& site, RowRun rows, int kv_head) {
  const PlannedRow& row = site.plan.rows[rows.first];
  const int end = row.segment->past + row.index + rows.count;
  const int size = site.spec.head_size;
  own_block_ = end / settings_.block - 1;
  write_patterns(site, rows, kv_head);
  for (int first = 0; first < end; first += kEstimateTokens) {
    for (int slot = first; slot < std::min(first + kEstimateTokens, end); slot += kTileTokens) {
      site.kernels.unpack_keys[static_cast<int>(site.store.type())](
          site.tile(*row.segment, slot, kv_head), size, keys_[(slot - first) / kTileTokens]);
    }
    site.kernels.antidiagonals({patterns_[0], keys_[0], &scores_[first / settings_.stride], row_floats_,
                                heads_ * groups_each_, size, settings_.stride, !settings_.as_published},
                               0);
  }
}

// Each group's causal softmax, summed by key block. As published, a score is its antidiagonal's mean, in
// which one strong match drowns. The peak selection takes the largest.
void BlockSelector::sum_masses(const AttentionSite& site, int head_in_group) {
  const float factor = settings_.as_published ? 1 / static_cast<float>(settings_.stride) : 1;
  masses_.assign(own_block_ + 1, 0);
  for (int group = 0; group < groups_each_; ++group) {
    float* row = &scores_[(head_in_group * groups_each_ + group) * row_floats_];
    const int seen = own_block_ * groups_each_ + group + 1;
    const int count = (seen + 15) / 16 * 16;
    std::fill(row + seen, row + count, -std::numeric_limits<float>::infinity());
    const float share = 1 / site.kernels.exponentials(row, count, factor);
    for (int block = 0; block <= own_block_; ++block) {
      masses_[block] += share * std::accumulate(row + block * groups_each_,
                                                row + std::min((block + 1) * groups_each_, seen), 0.0F);
    }
  }
}

// As published, the blocks that are always kept count towards the threshold. But the first and the nearest
// hold most of the mass, so the peak selection asks for that share of the other blocks' mass alone.
std::span<const int> BlockSelector::select(const AttentionSite& site, int head_in_group) {
  sum_masses(site, head_in_group);
  order_.resize(own_block_ + 1);
  std::iota(order_.begin(), order_.end(), 0);
  const int first_near = std::max(own_block_ - (settings_.as_published ? 0 : kLocalBlocks), 1);
  const double all = std::accumulate(masses_.begin(), masses_.end(), 0.0);
  if (own_block_ == 0 || settings_.threshold >= 1 || !std::isfinite(all)) return order_;

  const auto near = order_.begin() + first_near;
  const double others = std::accumulate(masses_.begin() + 1, masses_.begin() + first_near, 0.0);
  double wanted =
      settings_.as_published ? settings_.threshold * all - (all - others) : settings_.threshold * others;
  std::sort(order_.begin() + 1, near,
            [&](int a, int b) { return std::pair(masses_[b], a) < std::pair(masses_[a], b); });
  auto kept_end = order_.begin() + 1;
  for (; kept_end != near && wanted > 0; ++kept_end) wanted -= masses_[*kept_end];
  std::sort(order_.begin(), kept_end);
  order_.erase(kept_end, near);
  return order_;
}

}  // namespace octavo::cpu
