#include <gtest/gtest.h>

#include <openvino/op/constant.hpp>
#include <openvino/op/matmul.hpp>
#include <set>

#include "backend/openvino/module/plan.h"
#include "support/random_model.h"

namespace octavo::openvino {
namespace {

struct Planner {
  Planner(model::Model given, Settings chosen) : model(std::move(given)), settings(std::move(chosen)) {}

  Plan plan(int rows) { return {{model, ranges, settings, weights}, settings.generate, rows}; }

  model::Model model;
  Settings settings;
  ActivationRanges ranges{model};
  DeviceMemory memory;
  Weights weights{model, settings, memory};
};

TEST(Graphs, EveryTensorIsStaticAndNoneOfThePastComesOut) {
  const model::Model target = testing::random_model(testing::random_recurrent_spec(8));
  for (const model::Model& model : {target, testing::random_head(target)}) {
    for (const char* device : {"CPU", "NPU"}) {
      Planner planner(model, {.generate = {.device = device}});
      for (const int rows : {1, 64}) {
        for (const Step& step : planner.plan(rows).steps({48, 48, rows})) {
          if (step.kind != Step::run_graph) continue;
          EXPECT_FALSE(step.graph.model->is_dynamic());
          for (const auto& output : step.graph.model->outputs())
            EXPECT_LE(ov::shape_size(output.get_shape()), 128U * rows);
        }
      }
    }
  }
}

TEST(Graphs, OnAnNpuEqualLayersShareOneGraphThatHoldsNoWeights) {
  model::ModelSpec spec = testing::random_spec();
  spec.layers.resize(24, spec.layers[0]);
  Planner planner(testing::random_model(spec), {.prefill = {.device = "NPU"}, .generate = {.device = "NPU"}});
  for (const auto& [rows, calls] : {std::pair(1, 3U), std::pair(256, 24U)}) {
    const Plan plan = planner.plan(rows);
    const std::vector<Step> steps = plan.steps(plan.first_tier());
    EXPECT_EQ(steps.size(), calls);
    for (const Step& step : steps) {
      EXPECT_EQ(step.graph.structure(), steps[0].graph.structure());
      for (const auto& node : step.graph.model->get_ops())
        EXPECT_TRUE(!ov::is_type<ov::op::v0::Constant>(node) || ov::shape_size(node->get_shape()) < 8)
            << *node;
    }
  }
}

TEST(Graphs, TheStructureTellsApartWhatDiffersOnlyInAConstantOrAnAttribute) {
  std::set<base::Digest> structures;
  const auto add = [&](const auto& compute) {
    Trace trace(ov::element::f32);
    trace.output({Port::logits}, compute(trace.input({Port::hidden}, {2, 2})));
    return structures.insert(std::move(trace).finish().front().graph.structure()).second;
  };
  for (const bool is_new : {true, false}) {
    for (const float number : {1.0F, 2.0F}) {
      EXPECT_EQ(add([&](const nodes::Value& x) { return nodes::operator*(x, nodes::scalar(number)); }),
                is_new);
      EXPECT_EQ(add([&](const nodes::Value& x) { return nodes::clamp(x, 0, number); }), is_new);
    }
    for (const auto product : {nodes::matmul, nodes::matmul_transposed})
      EXPECT_EQ(add([&](const nodes::Value& x) { return product(x, x); }), is_new);
  }
}

// From a MatMul's second input back to its constant, such as "Convert f32, Constant f16".
std::string weight_pattern(const ov::Node& product) {
  std::string pattern;
  for (const ov::Node* node = product.get_input_node_ptr(1);; node = node->get_input_node_ptr(0)) {
    pattern += std::string(node->get_type_name()) + " " + node->get_element_type().get_type_name();
    if (node->get_input_size() == 0) return pattern;
    pattern += ", ";
  }
}

TEST(Graphs, WeightsHaveThePatternsThatPluginsFuseAndAreHeldOnce) {
  model::ModelSpec spec = testing::random_spec();
  spec.layers[1].mlp = model::Mlp{192};  // Wide enough for several groups of 4-bit weights in a row.
  using Patterns = std::set<std::string>;
  for (const auto& [mode, expected] :
       {std::pair(WeightMode::f32, Patterns{"Constant f32"}),
        std::pair(WeightMode::f16, Patterns{"Convert f32, Constant f16"}),
        std::pair(WeightMode::q8, Patterns{"Convert f32, Multiply f16, Convert f16, Constant i8"}),
        std::pair(WeightMode::q4,
                  Patterns{"Convert f32, Multiply f16, Convert f16, Constant i4",
                           "Convert f32, Reshape f16, Multiply f16, Convert f16, Constant i4"})}) {
    Planner planner(testing::random_model(spec), {.weights = mode});
    Patterns found;
    std::set<const void*> matrices;
    for (const int rows : {1, 64}) {
      const Graph graph = planner.weights.with_constants(planner.plan(rows).steps({1, 0, rows}).back().graph,
                                                         /*keeps_matrices=*/true);
      for (const auto& node : graph.model->get_ops()) {
        const auto constant = ov::as_type_ptr<ov::op::v0::Constant>(node);
        if (constant && ov::shape_size(constant->get_shape()) > 1000)
          matrices.insert(constant->get_data_ptr());
        if (const auto product = ov::as_type_ptr<ov::op::v0::MatMul>(node)) {
          EXPECT_TRUE(product->get_transpose_b());
          found.insert(weight_pattern(*product));
        }
      }
    }
    EXPECT_EQ(found, expected);
    EXPECT_EQ(matrices.size(), 4U);
  }
}

}  // namespace
}  // namespace octavo::openvino
