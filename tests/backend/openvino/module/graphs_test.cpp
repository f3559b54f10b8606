#include "backend/openvino/module/graphs.h"

#include <gtest/gtest.h>

#include <openvino/op/constant.hpp>
#include <openvino/op/matmul.hpp>
#include <set>

#include "support/random_model.h"

namespace octavo::openvino {
namespace {

std::vector<Graph> all_graphs(const model::Model& model, Weights& weights, int rows) {
  const Past past{.places = 3, .page_tokens = 16, .type = KvType::f16};
  const GraphBuilder builder(model, weights, rows);
  std::vector<Graph> graphs{builder.attention(past, (rows + 3) / 4), builder.all_layers(past),
                            builder.lm_head()};
  for (int index = 0; index <= model.spec.layer_count(); ++index)
    graphs.push_back(builder.between_attentions(index));
  return graphs;
}

TEST(Graphs, EveryTensorIsStaticAndNoneOfThePastComesOut) {
  const model::Model target = testing::random_model(8);
  for (const model::Model& model : {target, testing::random_head(target)}) {
    Weights weights(model, WeightMode::automatic, 1);
    for (const int rows : {1, 4, 64}) {
      for (const Graph& graph : all_graphs(model, weights, rows)) {
        for (const auto& node : graph.model->get_ops()) {
          for (const auto& output : node->outputs())
            ASSERT_TRUE(output.get_partial_shape().is_static()) << *node;
        }
        for (const auto& output : graph.model->outputs()) EXPECT_EQ(output.get_shape().rbegin()[1], rows);
      }
    }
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

TEST(Graphs, WeightsHaveThePatternsOfTheNpuCompilerAndAreHeldOnce) {
  model::ModelSpec spec = testing::random_spec();
  spec.layers[1].mlp = model::Mlp{192};  // Wide enough for several groups of 4-bit weights in a row.
  const model::Model model = testing::random_model(spec);
  using Patterns = std::set<std::string>;
  for (const auto& [mode, expected] :
       {std::pair(WeightMode::f32, Patterns{"Constant f32"}),
        std::pair(WeightMode::f16, Patterns{"Convert f32, Constant f16"}),
        std::pair(WeightMode::q8, Patterns{"Convert f32, Multiply f16, Convert f16, Constant i8"}),
        std::pair(WeightMode::q4,
                  Patterns{"Convert f32, Multiply f16, Convert f16, Constant i4",
                           "Convert f32, Reshape f16, Multiply f16, Convert f16, Constant i4"})}) {
    Weights weights(model, mode, 1);
    Patterns found;
    std::set<const void*> matrices;
    const std::array graphs{GraphBuilder(model, weights, 1).between_attentions(2),
                            GraphBuilder(model, weights, 64).between_attentions(2)};
    for (const Graph& graph : graphs) {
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
