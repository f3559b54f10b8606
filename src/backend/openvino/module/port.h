#pragma once

#include <compare>

namespace octavo::openvino {

// A tensor that goes into or comes out of a graph. All but the past are float32. R is the graph's rows.
// Layers with the same RoPE, query scale or mask share the port of the first of them.
struct Port {
  enum Kind {
    hidden,        // [1, R, hidden]: a layer's input, or after the last layer its output
    cosines,       // [1, R, 1, head_size]
    sines,         // [1, R, 1, head_size]
    query_scales,  // [1, R, 1, 1]
    queries,       // [1, heads, R, head_size]
    attended,      // [1, heads, R, head_size]
    keys,          // [1, kv_heads, R, head_size]: of the new rows
    values,        // [1, kv_heads, R, head_size]: of the new rows
    past_keys,     // [places, kv_heads, page_tokens, head_size]: the start of the KV pool
    past_values,   // [places, kv_heads, page_tokens, head_size]: the start of the KV pool
    mask,          // [1, 1, R, places * page_tokens + R]
    logits,        // [1, R, vocabulary]
    // Only an EAGLE-3 head has these.
    embedding,  // [1, R, hidden]
    features,   // [1, R, the target's features]
    state,      // [1, R, hidden]
    shares,     // [2]: 1 and 0 to take the features, 0 and 1 to take the state
  };

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in the generated comparison
  auto operator<=>(const Port&) const = default;

  Kind kind;
  int layer = 0;
};

}  // namespace octavo::openvino
