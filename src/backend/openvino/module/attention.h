#pragma once

#include "backend/openvino/module/nodes.h"

namespace octavo::openvino {

// With the shapes that Port gives.
struct AttentionInputs {
  nodes::Value q, k, v, past_keys, past_values, mask;
  int layer;
};

// Starts the name of the operation that widens the past, so that a profile can tell it from others of its
// kind.
inline constexpr std::string_view kPastPrefix = "past_";

// The new rows attend to the pool's pages and to each other. The result has the shape of the queries.
nodes::Value paged_attention(AttentionInputs in);

}  // namespace octavo::openvino
