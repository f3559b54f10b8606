#include <gtest/gtest.h>

#include <set>

#include "backend/openvino/graph/plan.h"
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

TEST(Graphs, NoneOfThePastComesOut) {
  const model::Model target = testing::random_model(testing::random_recurrent_spec(8));
  for (const model::Model& model : {target, testing::random_head(target)}) {
    for (const char* device : {"CPU", "NPU"}) {
      Planner planner(model, {.generate = {.device = device}});
      for (const int rows : {1, 64}) {
        for (const Step& step : planner.plan(rows).steps({48, 48, rows})) {
          if (step.kind != Step::run_graph) continue;
          for (const nodes::Value& result : step.graph.results)
            EXPECT_LE(count_elements(result.shape()), 128 * rows);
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
      for (const Tensor& constant : step.graph.constants()) EXPECT_LT(count_elements(constant.type.shape), 8);
    }
  }
}

TEST(Graphs, TheStructureTellsApartWhatDiffersOnlyInAConstantOrAnAttribute) {
  std::set<base::Digest> structures;
  const auto add = [&](const auto& compute) {
    Trace trace(Type::f32);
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
std::string weight_pattern(const Graph& graph, const nodes::Node& product) {
  std::string pattern;
  for (nodes::Value value = product.inputs[1];; value = nodes::Value(value.node->inputs[0])) {
    pattern += graph.constant_of(*value.node) != nullptr ? "Constant" : value.node->operation.name;
    pattern += std::string(" ") + traits_of(value.type().element).name;
    if (value.node->inputs.empty()) return pattern;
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
      for (const Tensor& constant : graph.constants()) {
        if (count_elements(constant.type.shape) > 1000) matrices.insert(constant.data.get());
      }
      for (const nodes::Node* node : graph.ordered_nodes()) {
        if (node->operation.name != "MatMul") continue;
        EXPECT_EQ(node->operation.attributes.back().second, "true");  // It transposes the weights.
        found.insert(weight_pattern(graph, *node));
      }
    }
    EXPECT_EQ(found, expected);
    EXPECT_EQ(matrices.size(), 4U);
  }
}

}  // namespace
}  // namespace octavo::openvino
