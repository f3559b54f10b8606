#pragma once

#include "backend/openvino/module/nodes.h"

namespace octavo::openvino {

// Each has the shape of its Port.
struct AttentionInputs {
  nodes::Value q, k, v, past_keys, past_values, mask;
  int layer;
};

// The operation that converts the past to float32 has a name with this prefix, so that a profile can find it.
inline constexpr std::string_view kPastPrefix = "past_";

// The new rows attend to the pool's pages and to each other. The result has the shape of the queries.
nodes::Value paged_attention(AttentionInputs in);

}  // namespace octavo::openvino
