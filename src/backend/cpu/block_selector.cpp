#include "backend/cpu/block_selector.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace octavo::cpu {
namespace {

// The peak selection always keeps this many blocks before the queries' own.
constexpr int kLocalBlocks = 2;

}  // namespace

BlockSelector::BlockSelector(const model::ModelSpec& spec, const SparseSettings& settings)
    : settings_(settings),
      groups_per_block_(settings.block / settings.stride),
      max_heads_(spec.largest(&model::Attention::group)),
      patterns_(spec.largest(&model::Attention::head_size) * kTileTokens),
      keys_(patterns_.stride()) {
  patterns_.reserve(max_heads_ * groups_per_block_);
  keys_.reserve(kEstimateTokens / kTileTokens);
}

void BlockSelector::reserve(int blocks) {
  // The kernels write and read a little past the end.
  row_floats_ = std::max<std::size_t>(row_floats_, blocks * groups_per_block_ + kEstimateTokens);
  scores_.resize(max_heads_ * groups_per_block_ * row_floats_);
  masses_.reserve(blocks);
  order_.reserve(blocks);
}

// An antidiagonal pairs a query only with keys at odd distances, and so misses half of the attention
// heads that copy from a fixed distance. The peak selection shifts it by one more place in each group.
void BlockSelector::write_patterns(const AttentionSite& site, RowRun rows, int kv_head) {
  const int stride = settings_.stride;
  for (int group = 0; group < site.spec.group() * groups_per_block_; ++group) {
    const int last_row = rows.first + (group % groups_per_block_ + 1) * stride - 1;
    const int shift = settings_.as_published ? 0 : group % groups_per_block_;
    for (int lane = 0; lane < kTileTokens; ++lane) {
      const float* query = site.float_query(last_row - (lane + shift) % stride,
                                            kv_head * site.spec.group() + group / groups_per_block_);
      float* pattern = patterns_[0] + group * site.spec.head_size * kTileTokens + lane;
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
      site.kernels.unpack_keys[static_cast<int>(site.store.type())](site.tile(*row.segment, slot, kv_head),
                                                                    size, keys_[0] + (slot - first) * size);
    }
    site.kernels.antidiagonals(
        {patterns_[0], keys_[0], &scores_[first / settings_.stride], row_floats_,
         site.spec.group() * groups_per_block_, size, settings_.stride, !settings_.as_published},
        0);
  }
}

// Takes each query group's causal softmax, and sums it by key block. In the paper a score is the mean of its
// antidiagonal, which hides a single strong match. The peak selection takes the largest value instead.
void BlockSelector::sum_masses(const AttentionSite& site, int head_in_group) {
  const float factor = settings_.as_published ? 1 / static_cast<float>(settings_.stride) : 1;
  masses_.assign(own_block_ + 1, 0);
  for (int group = 0; group < groups_per_block_; ++group) {
    float* row = &scores_[(head_in_group * groups_per_block_ + group) * row_floats_];
    const int seen = own_block_ * groups_per_block_ + group + 1;
    const int count = (seen + kTileTokens - 1) / kTileTokens * kTileTokens;
    std::fill(row + seen, row + count, -std::numeric_limits<float>::infinity());
    const float share = 1 / site.kernels.exponentials(row, count, factor);
    for (int block = 0; block <= own_block_; ++block) {
      masses_[block] += share * std::accumulate(row + block * groups_per_block_,
                                                row + std::min((block + 1) * groups_per_block_, seen), 0.0F);
    }
  }
}

// In the paper, the blocks that are always kept count towards the threshold. But the first block and the
// nearest ones hold most of the attention mass, so the peak selection applies the threshold to the rest
// alone.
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
