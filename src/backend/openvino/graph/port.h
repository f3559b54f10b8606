#pragma once

#include <compare>

namespace octavo::openvino {

// A tensor that goes into or comes out of a graph. R is the graph's rows. Layers with the same RoPE, query
// scale or mask share the port of the first of them.
struct Port {
  enum Kind {
    hidden,            // [1, R, hidden]: a layer's input, or after the last layer its output
    layer_embeddings,  // [1, R, layers * layer_input_size]
    cosines,           // [1, R, 1, head_size]
    sines,             // [1, R, 1, head_size]
    query_scales,      // [1, R, 1, 1]
    keys,              // Of the new rows, in the shape of a block.
    values,
    past_keys,  // The block `index` of the KV pool.
    past_values,
    mask,    // [1, 1, R, the tier's tokens + R]
    logits,  // [1, R, vocabulary]
    weight,  // The tensor `index` of Weights.
    link,    // From one graph to a later one. The host never reads it.
    // These are [1, R, index], and all layers share them. The host turns the first into the second, and
    // the next two into the last.
    projections,
    recurred,
    expert_input,
    router_scores,
    expert_sum,
    // The experts' own graph has these: [experts, rows for each, hidden].
    gathered,
    expert_results,
    // Only a head has these.
    embedding,  // [1, R, the target's hidden]
    features,   // [1, R, the target's features]
    state,      // [1, R, hidden]
    shares,     // [2]: 1 and 0 to take the features, 0 and 1 to take the state
  };

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in the generated comparison
  auto operator<=>(const Port&) const = default;
  bool is_past() const { return kind == past_keys || kind == past_values; }

  Kind kind;
  int layer = 0;
  int index = 0;
};

}  // namespace octavo::openvino
