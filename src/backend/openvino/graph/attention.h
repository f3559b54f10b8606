#pragma once

#include <optional>
#include <string_view>

#include "backend/openvino/graph/nodes.h"

namespace octavo::openvino {

struct AttentionInputs {
  nodes::Value q;                     // [1, heads, rows, head size]
  nodes::Values keys, values;         // The blocks of the past, and then the new rows, as KvLayout has them.
  nodes::Value mask;                  // [1, 1, rows, all those tokens]
  std::optional<nodes::Value> sinks;  // [heads]
  bool transposes_values;
};

// The operation that converts the past to float32 has a name with this prefix, so that a profile can find it.
inline constexpr std::string_view kPastPrefix = "past_";

// The result has the shape of the queries. An NPU's values are transposed.
nodes::Value attend_to_blocks(const AttentionInputs& in, bool is_for_npu);

}  // namespace octavo::openvino
