#include "backend/openvino/module/attention.h"

#include <cmath>

namespace octavo::openvino {
namespace {

using namespace nodes;

// The fused attention needs a copy of the past. Up to about this many rows, that costs more than it saves.
constexpr std::int64_t kMaxRowsByPage = 16;

struct Dimensions {
  explicit Dimensions(const AttentionInputs& in)
      : places(size(in.past_keys, 0)),
        kv_heads(size(in.past_keys, 1)),
        page(size(in.past_keys, 2)),
        head_size(size(in.past_keys, 3)),
        group(size(in.q, 1) / kv_heads),
        rows(size(in.q, 2)) {}

  static std::int64_t size(const Value& x, int axis) {
    return static_cast<std::int64_t>(x.get_shape()[axis]);
  }

  std::int64_t places, kv_heads, page, head_size, group, rows;
};

// Multiplies the queries with each page in place. One softmax covers all the scores, and the pages' results
// are summed. The query heads that share a KV head are rows of one matrix, so they read its keys once.
Value by_page(const AttentionInputs& in, const Dimensions& d) {
  const std::int64_t queries = d.group * d.rows;
  const Value q = reshape(in.q * scalar(1 / std::sqrt(static_cast<float>(d.head_size))),
                          {1, d.kv_heads, queries, d.head_size});
  const Value past_scores =
      reshape(transpose(matmul_transposed(q, in.past_keys), {1, 2, 0, 3}), {1, d.kv_heads, queries, -1});
  const Value scores = concat({past_scores, matmul_transposed(q, in.k)}, 3);
  const Value weights = softmax(reshape(scores, {d.kv_heads, d.group, d.rows, -1}) + in.mask);
  const auto [of_past, of_new] = split(reshape(weights, {1, d.kv_heads, queries, -1}), 3, d.places * d.page);
  const Value paged = transpose(reshape(of_past, {d.kv_heads, queries, d.places, d.page}), {2, 0, 1, 3});
  return sum(matmul(paged, in.past_values), 0) + matmul(of_new, in.v);
}

// The query heads that share a KV head are rows of one matrix here too, and the mask is repeated for each.
// Meteor Lake's compiler rejects keys that are broadcast over several heads.
Value fused(const AttentionInputs& in, const Dimensions& d) {
  const Sizes by_kv_head{1, d.kv_heads, -1, d.head_size};
  const auto joined = [&](const Value& past, const Value& fresh) {
    return concat({reshape(transpose(past, {1, 0, 2, 3}), by_kv_head), fresh}, 2);
  };
  return fused_attention(reshape(in.q, by_kv_head), joined(in.past_keys, in.k), joined(in.past_values, in.v),
                         concat(ov::OutputVector(d.group, in.mask), 2));
}

}  // namespace

Value paged_attention(AttentionInputs in) {
  const Dimensions d(in);
  for (auto [past, name] : {std::pair(&in.past_keys, "keys"), std::pair(&in.past_values, "values")}) {
    *past = convert(*past, ov::element::f32);
    past->get_node()->set_friendly_name(std::string(kPastPrefix) + name + std::to_string(in.layer));
  }
  return reshape(d.rows <= kMaxRowsByPage ? by_page(in, d) : fused(in, d), {1, -1, d.rows, d.head_size});
}

}  // namespace octavo::openvino
