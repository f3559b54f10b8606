#include "backend/openvino/graph/attention.h"

#include <cmath>

#include "backend/openvino/settings.h"

namespace octavo::openvino {
namespace {

using namespace nodes;

struct Dimensions {
  explicit Dimensions(const AttentionInputs& in)
      : heads(size_of(in.q, 1)),
        rows(size_of(in.q, 2)),
        head_size(size_of(in.q, 3)),
        kv_heads(size_of(in.keys[0], 1)) {}

  std::int64_t group() const { return heads / kv_heads; }

  std::int64_t heads, rows, head_size, kv_heads;
};

Value scaled_queries(const AttentionInputs& in, const Dimensions& d) {
  return in.q * scalar(1 / std::sqrt(static_cast<float>(d.head_size)));
}

// Both are [1, heads, rows, tokens].
Value weights_from(const Value& scores, const AttentionInputs& in, const Dimensions& d) {
  if (!in.sinks) return softmax(scores + in.mask);
  const Value sinks = broadcast(reshape(*in.sinks, {1, d.heads, 1, 1}), {1, d.heads, d.rows, 1});
  return slice(softmax(concat({scores + in.mask, sinks}, 3)), 3, 0, size_of(scores, 3));
}

Value weigh(const Value& weights, const Value& values, const AttentionInputs& in) {
  return in.transposes_values ? matmul_transposed(weights, values) : matmul(weights, values);
}

// Multiplies the queries with each block in place. One softmax covers all the scores, and the blocks' results
// are summed. The query heads that share a KV head are rows of one matrix, so they read its keys once.
Value by_block(const AttentionInputs& in, const Dimensions& d) {
  const Sizes by_kv_head{1, d.kv_heads, d.group() * d.rows, -1};
  const Value q = reshape(scaled_queries(in, d), by_kv_head);
  Values scores;
  Sizes tokens;
  for (const Value& keys : in.keys) {
    scores.push_back(matmul_transposed(q, keys));
    tokens.push_back(size_of(keys, 2));
  }
  const Value weights = weights_from(reshape(concat(scores, 3), {1, d.heads, d.rows, -1}), in, d);
  const Values parts = split(reshape(weights, by_kv_head), 3, tokens);
  Value sum = weigh(parts[0], in.values[0], in);
  for (std::size_t block = 1; block < parts.size(); ++block)
    sum = sum + weigh(parts[block], in.values[block], in);
  return sum;
}

// The query heads that share a KV head are rows of one matrix here too, and the mask is repeated for each.
Value fused(const AttentionInputs& in, const Dimensions& d) {
  const Value values =
      in.transposes_values ? transpose(concat(in.values, 3), {0, 1, 3, 2}) : concat(in.values, 2);
  return fused_attention(reshape(in.q, {1, d.kv_heads, -1, d.head_size}), concat(in.keys, 2), values,
                         concat(Values(d.group(), in.mask), 2));
}

// The NPU's compiler makes no copy for these joins, repeats and the transposition. They only say where it
// fetches each tile from.
Value joined(const AttentionInputs& in, const Dimensions& d) {
  const auto for_each_head = [&](const Value& x) {
    if (d.group() == 1) return x;
    const std::int64_t height = size_of(x, 2), width = size_of(x, 3);
    const Value repeated =
        broadcast(reshape(x, {1, d.kv_heads, 1, height, width}), {1, d.kv_heads, d.group(), height, width});
    return reshape(repeated, {1, d.heads, height, width});
  };
  const Value keys = for_each_head(concat(in.keys, 2)), values = for_each_head(concat(in.values, 3));
  // Lunar Lake's compiler may reject the fused operation for other numbers of rows, or for an encoder's
  // shared KV heads.
  const bool repeats_without_past = d.group() > 1 && size_of(keys, 2) == d.rows;
  if (in.sinks || d.rows % 16 != 0 || repeats_without_past)
    return weigh(weights_from(matmul_transposed(scaled_queries(in, d), keys), in, d), values, in);
  return fused_attention(in.q, keys, transpose(values, {0, 1, 3, 2}), in.mask);
}

}  // namespace

Value attend_to_blocks(const AttentionInputs& in, bool is_for_npu) {
  const Dimensions d(in);
  // The fused attention needs a copy of the past, which in decoding costs more than it saves.
  const auto form = is_for_npu ? joined : d.rows <= kMaxDecodeRows || in.sinks ? by_block : fused;
  return reshape(form(in, d), {1, d.heads, d.rows, d.head_size});
}

}  // namespace octavo::openvino
