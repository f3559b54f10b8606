#include "backend/openvino/kv_layout.h"

#include "backend/openvino/tiers.h"

namespace octavo::openvino {
namespace {

// An NPU pays for each block that it reads, and can read a part of one at no cost. So its blocks double from
// this.
constexpr int kFirstNpuBlock = 1024;

}  // namespace

KvGroup kv_group(const model::ModelSpec& spec, int layer) {
  const bool has_groups = !spec.drafting_head || spec.is_head(model::HeadKind::assistant);
  return has_groups && spec.attention(layer).window > 0 ? KvGroup::windowed : KvGroup::full;
}

KvLayout::KvLayout(const StageSettings& stage, const Settings& settings)
    : type(stage.kv),
      page_tokens(settings.page_tokens),
      first_block_places(settings.uses_npu() ? coarse_tier_for(kFirstNpuBlock / page_tokens) : 1),
      transposes_values(settings.uses_npu()) {}

std::vector<int> KvLayout::block_ends(int places, int capacity) const {
  const bool has_few_blocks = first_block_places > 1;
  std::vector<int> ends{first_block_places};
  while (ends.back() < std::min(places, capacity))
    ends.push_back(std::min((has_few_blocks ? coarse_tier_for : tier_for)(ends.back() + 1), capacity));
  return ends;
}

std::vector<std::int64_t> KvLayout::shape(const model::Attention& attention, KvHalf half,
                                          std::int64_t tokens) const {
  if (is_transposed(half)) return {1, attention.kv_heads, attention.head_size, tokens};
  return {1, attention.kv_heads, tokens, attention.head_size};
}

}  // namespace octavo::openvino
