#pragma once

#include <array>
#include <vector>

#include "backend/openvino/settings.h"
#include "model/spec.h"

namespace octavo::openvino {

enum class KvHalf { keys, values };
inline constexpr std::array kKvHalves{KvHalf::keys, KvHalf::values};

// The layers with a window form a group of their own, whose pages can be evicted apart from the others'.
enum class KvGroup { full, windowed };
inline constexpr std::array kKvGroups{KvGroup::full, KvGroup::windowed};

// The group whose KV a layer with attention reads. An assistant reads its target's.
KvGroup kv_group(const model::ModelSpec& spec, int layer);

// A layer's keys lie in a few blocks of [1, KV heads, tokens, head size], and so do its values. Each block is
// an input of the graphs, so a pool grows without a copy. On an NPU, a tier may end inside a block.
struct KvLayout {
  KvLayout(const StageSettings& stage, const Settings& settings);

  bool operator==(const KvLayout&) const = default;
  std::size_t element_bytes() const { return type == KvType::f16 ? 2 : 4; }
  const char* type_name() const { return type == KvType::f16 ? "f16" : "f32"; }
  bool is_transposed(KvHalf half) const { return transposes_values && half == KvHalf::values; }

  // The places, each of one page, at which the blocks end that hold the first `places` of `capacity`.
  std::vector<int> block_ends(int places, int capacity) const;

  // Of a block, and also of the new rows that a graph gives out.
  std::vector<std::int64_t> shape(const model::Attention& attention, KvHalf half, std::int64_t tokens) const;

  KvType type;
  int page_tokens;
  int first_block_places;
  bool transposes_values;  // Values are [1, KV heads, head size, tokens], which an NPU multiplies in place.
};

}  // namespace octavo::openvino
