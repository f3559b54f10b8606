// An NPU computes in float16. Here the CPU device imitates its range, on weights that are made to overflow
// it.

#include <gtest/gtest.h>

#include <set>

#include "backend/openvino/graph/nodes.h"
#include "backend/openvino/run/static_backend.h"
#include "support/plain_cache.h"
#include "support/random_model.h"

namespace octavo::openvino {
namespace {

using model::Role;

// Whatever is too large for float16 becomes NaN. The default properties give the inside of a norm more bits.
void limit_to_float16(Graph& graph) {
  const std::set<std::string_view> exempt{"Const", "Parameter", "Convert", "Power", "ReduceMean"};
  const auto limit = [&](nodes::Value& x) {
    if (exempt.contains(x.node->operation.name) || x.type().element != Type::f32) return;
    const nodes::Value size = nodes::make_node({"Abs"}, {x}, {x.type()});
    const nodes::Value fits = nodes::make_node({"LessEqual"}, {size, nodes::scalar(base::kLargestHalf)},
                                               {{Type::boolean, x.shape()}});
    x = nodes::make_node({"Select"}, {fits, x, nodes::scalar(NAN)}, {x.type()});
  };
  for (nodes::Node* node : graph.ordered_nodes()) {
    if (node->operation.name != "Sqrt") std::ranges::for_each(node->inputs, limit);
  }
  std::ranges::for_each(graph.results, limit);
}

// Shaped like Gemma. The norms after the branches overflow the residual stream. Those before them overflow
// the MLP's product, and the output of attention.
model::Model overflowing_model(const model::ModelSpec& spec, testing::RandomMatrices& matrices) {
  model::Model model = testing::random_model(spec);
  std::mt19937 random(2);
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    for (const Role role : {Role::after_mixer_norm, Role::after_mlp_norm})
      model.norms[{layer, role}] = testing::random_floats(random, spec.hidden_size, 1e4, 4e4);
    for (const Role role : {Role::mixer_norm, Role::mlp_norm}) {
      for (float& weight : model.norms.at({layer, role})) weight *= 2000;
    }
    model::Matrix& output = model.linears.at({layer, Role::o}).weight;
    output = matrices.make(random, output.rows, output.columns, 100);
  }
  return model;
}

TEST(Float16, EveryActivationOfAModelLikeGemmaStaysInRange) {
  model::ModelSpec spec = testing::random_spec(12);
  spec.embedding_scale = 20;
  for (model::LayerSpec& layer : spec.layers) {
    layer.norms = model::Norms::before_and_after_branches;
    layer.mlp = model::Mlp{72, model::Activation::gelu};
  }
  testing::RandomMatrices matrices;
  const model::Model model = overflowing_model(spec, matrices);
  std::mt19937 random(1);
  const std::vector<Token> tokens = testing::random_tokens(random, 40, spec.vocabulary_size);
  const std::array last{spec.layer_count()};
  const auto expected = testing::PlainCache(model, {.weights = WeightMode::native, .kv = cpu::KvType::f32})
                            .run(0, tokens, false, last);
  const float largest = std::ranges::max(expected.features);
  ASSERT_GT(largest, 3 * base::kLargestHalf);

  const StageSettings stage{.rows = 16, .overrides = {{"INFERENCE_PRECISION_HINT", "f16"}}};
  const Settings settings{.prefill = stage, .generate = stage, .weights = WeightMode::f16};
  const auto run = [&](const PreparedModel& prepared) {
    return testing::PlainCache(spec, make_static_backend(prepared, settings, {}, limit_to_float16))
        .run(0, tokens, false, last);
  };
  PreparedModel prepared(model, settings, {});
  const auto ours = run(prepared);
  for (std::size_t i = 0; i < ours.logits.size(); ++i) ASSERT_NEAR(ours.logits[i], expected.logits[i], 0.05);
  for (std::size_t i = 0; i < ours.features.size(); ++i)
    ASSERT_NEAR(ours.features[i], expected.features[i], largest / 50);

  // With the ranges of a tame model, the imitation shows the overflow.
  prepared.ranges = ActivationRanges(testing::random_model(12));
  EXPECT_FALSE(std::abs(run(prepared).logits.back() - expected.logits.back()) < 0.05);
}

}  // namespace
}  // namespace octavo::openvino
