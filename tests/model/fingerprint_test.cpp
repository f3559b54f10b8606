#include "model/fingerprint.h"

#include <gtest/gtest.h>

#include <set>

#include "support/random_model.h"

namespace octavo::model {
namespace {

TEST(Fingerprint, EveryFieldOfASpecChangesItsSerialisedForm) {
  ModelSpec spec = testing::random_head(testing::random_model()).spec;
  spec.layers.push_back({.mlp = Experts{}});
  Attention& attention = spec.layers[1].attention();
  auto& mlp = std::get<Mlp>(spec.layers[0].mlp);
  auto& experts = std::get<Experts>(spec.layers[1].mlp);
  ASSERT_TRUE(spec.drafting_head);
  HeadSpec& eagle3 = *spec.drafting_head;

  std::set<std::vector<std::byte>> seen{serialise(spec)};
  const auto expect_new = [&] {
    EXPECT_TRUE(seen.insert(serialise(spec)).second) << "change " << seen.size();
  };
  const auto change = [&]<class Field>(Field& field) {
    if constexpr (std::is_enum_v<Field> || std::is_same_v<Field, bool>) {
      field = static_cast<Field>(1 - static_cast<int>(field));
    } else if constexpr (std::is_arithmetic_v<Field>) {
      field += 1;
    } else {
      field.push_back({});
      expect_new();
      field.back() += 1;
    }
    expect_new();
  };
  const auto change_each = [&](auto&... fields) { (change(fields), ...); };
  change_each(spec.family, spec.vocabulary_size, spec.hidden_size, spec.stated_mlp_size, spec.context,
              spec.norm_epsilon, spec.embedding_scale, spec.layers[1].norms, spec.layers[1].scales_output,
              spec.logit_cap, spec.layer_input_size);
  change_each(attention.heads, attention.kv_heads, attention.head_size, attention.window,
              attention.first_slot, attention.qk_norm, attention.output_gate, attention.v_norm,
              attention.has_sinks);
  attention.kv_source = 0;
  expect_new();
  QueryScale& scale = attention.query_scale.emplace();
  expect_new();
  change_each(scale.beta, scale.period);
  Rope& rope = attention.rope;
  change_each(rope.kind, rope.frequencies, rope.magnitude, rope.short_frequencies, rope.short_context);
  change_each(mlp.size, mlp.activation);
  change_each(experts.count, experts.chosen, experts.normalises, experts.expert.size,
              experts.expert.activation, experts.shared_size, experts.gates_shared, experts.routing,
              experts.epsilon, experts.scale);
  change_each(eagle3.feature_layers, eagle3.feature_size, eagle3.feature_norms, eagle3.norm_before_residual,
              eagle3.feeds_normed_state, eagle3.tokens, eagle3.kind);

  auto& delta = spec.layers[1].mixer.emplace<DeltaNet>();
  change_each(delta.key_heads, delta.value_heads, delta.key_size, delta.value_size, delta.taps,
              delta.cycles_key_heads);
  auto& mamba = spec.layers[1].mixer.emplace<Mamba2>();
  change_each(mamba.heads, mamba.head_size, mamba.groups, mamba.state_size, mamba.taps);
  auto& conv = spec.layers[1].mixer.emplace<ShortConv>();
  change_each(conv.size, conv.taps);

  spec.drafting_head.reset();
  expect_new();
  spec.layers[0].mlp = Experts{};
  expect_new();
  std::swap(spec.layers[0], spec.layers[1]);
  expect_new();
  spec.layers.pop_back();
  expect_new();
}

}  // namespace
}  // namespace octavo::model
