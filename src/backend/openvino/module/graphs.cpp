#include "backend/openvino/module/graphs.h"

#include <algorithm>

#include "backend/openvino/module/attention.h"

namespace octavo::openvino {

using namespace nodes;

namespace {

ov::Shape shape_of(const Sizes& sizes) { return std::vector<std::size_t>(sizes.begin(), sizes.end()); }

}  // namespace

int mask_layer(const model::ModelSpec& spec, int layer) {
  return static_cast<int>(std::ranges::find(spec.windows, spec.windows[layer]) - spec.windows.begin());
}

Value GraphBuilder::input(Port port, const ov::Shape& shape, ov::element::Type type) {
  const auto index = std::ranges::find(graph_.inputs, port) - graph_.inputs.begin();
  if (index == std::ssize(graph_.inputs)) {
    graph_.inputs.push_back(port);
    parameters_.push_back(std::make_shared<ov::op::v0::Parameter>(type, shape));
    parameters_.back()->output(0).set_names({"input_" + std::to_string(index)});
  }
  return parameters_[index];
}

Value GraphBuilder::rows_input(Port port, int size) { return input(port, shape_of({1, rows_, size})); }

Value GraphBuilder::heads_input(Port port, int heads) {
  return input(port, shape_of({1, heads, rows_, spec_.head_size}));
}

void GraphBuilder::output(Port port, const Value& value) {
  results_.push_back(value);
  results_.back().set_names({"output_" + std::to_string(graph_.outputs.size())});
  graph_.outputs.push_back(port);
}

Graph GraphBuilder::finish(const std::string& name) {
  graph_.model = std::make_shared<ov::Model>(results_, parameters_, name);
  return std::move(graph_);
}

Value GraphBuilder::linear(const Value& x, const model::Linear& weights) {
  const Value product = matmul_transposed(x, weights_.matrix(weights.weight));
  return weights.bias.empty() ? product : product + vector(weights.bias);
}

Value GraphBuilder::norm(const Value& x, const std::vector<float>& weights) const {
  return weights.empty() ? x : vector(weights) * rms_normalise(x, spec_.norm_epsilon);
}

GraphBuilder::Projections GraphBuilder::project(int layer, const Value& normed) {
  const model::LayerWeights& weights = model_.layers[layer];
  const auto heads = [&](const model::Linear& projection, const std::vector<float>& head_norm) {
    const Value split = reshape(linear(normed, projection), {1, rows_, -1, spec_.head_size});
    return transpose(norm(split, head_norm), {0, 2, 1, 3});
  };
  const int rope = spec_.has_second_rope(layer) ? 1 : 0;
  const Value cosines = heads_input({Port::cosines, rope}, 1);
  const Value sines = heads_input({Port::sines, rope}, 1);
  Projections fresh{rotate(heads(weights.q, weights.q_norm), cosines, sines),
                    rotate(heads(weights.k, weights.k_norm), cosines, sines), heads(weights.v, {})};
  output({Port::keys, layer}, fresh.k);
  output({Port::values, layer}, fresh.v);
  return fresh;
}

Value GraphBuilder::attend(int layer, const Projections& fresh, const Past& past) {
  const ov::Shape shape = shape_of({past.places, spec_.kv_heads, past.page_tokens, spec_.head_size});
  const ov::element::Type type = past.type == KvType::f16 ? ov::element::f16 : ov::element::f32;
  const auto rows = static_cast<std::int64_t>(fresh.q.get_shape()[2]);
  const Value keys = input({Port::past_keys, layer}, shape, type);
  const Value values = input({Port::past_values, layer}, shape, type);
  const Value mask = input({Port::mask, mask_layer(spec_, layer)},
                           shape_of({1, 1, rows, std::int64_t{past.places} * past.page_tokens + rows}));
  return paged_attention({fresh.q, fresh.k, fresh.v, keys, values, mask, layer});
}

Value GraphBuilder::finish_layer(int layer, Value x, const Value& attended) {
  const model::LayerWeights& weights = model_.layers[layer];
  const Value joined = reshape(transpose(attended, {0, 2, 1, 3}), {1, rows_, -1});
  x = x + norm(linear(joined, weights.o), weights.after_attention_norm);
  const Value normed = norm(x, weights.mlp_norm);
  const auto activate = spec_.activation == model::Activation::gelu ? gelu : silu;
  const model::Mlp& mlp = weights.mlps.front();
  const Value gated = activate(linear(normed, mlp.gate)) * linear(normed, mlp.up);
  x = x + norm(linear(gated, mlp.down), weights.after_mlp_norm);
  output({Port::hidden, layer + 1}, x);
  return x;
}

Value GraphBuilder::head_state(const model::Fusion& fusion) {
  const int size = fusion.fc.weight.columns;
  Value features = rows_input({Port::features}, size);
  if (const auto parts = std::ssize(fusion.feature_norms); parts > 0) {
    std::vector<float> weights;
    for (const std::vector<float>& part : fusion.feature_norms)
      weights.insert(weights.end(), part.begin(), part.end());
    features = rms_normalise(reshape(features, {1, rows_ * parts, -1}), spec_.norm_epsilon);
    features = vector(weights) * reshape(features, {1, rows_, size});
  }
  Value state = rows_input({Port::state}, spec_.hidden_size);
  if (fusion.feeds_normed_state) state = norm(state, model_.final_norm);
  const auto [of_features, of_state] = split(input({Port::shares}, {2}), 0, 1);
  return linear(features, fusion.fc) * of_features + state * of_state;
}

// The first layer's input, and its projections.
std::pair<Value, GraphBuilder::Projections> GraphBuilder::begin() {
  const std::vector<float>& attention_norm = model_.layers[0].attention_norm;
  if (!model_.fusion) {
    const Value x = rows_input({Port::hidden, 0}, spec_.hidden_size);
    return {x, project(0, norm(x, attention_norm))};
  }
  const model::Fusion& fusion = *model_.fusion;
  const Value state = head_state(fusion);
  const Value normed = norm(state, fusion.hidden_norm);
  const Value x = fusion.norm_before_residual ? normed : state;
  output({Port::hidden, 0}, x);
  const Value embedding = norm(rows_input({Port::embedding}, spec_.hidden_size), attention_norm);
  return {x, project(0, concat({embedding, normed}, 2))};
}

Graph GraphBuilder::between_attentions(int index) {
  if (index == 0) {
    output({Port::queries}, begin().second.q);
  } else {
    const Value before = rows_input({Port::hidden, index - 1}, spec_.hidden_size);
    const Value x = finish_layer(index - 1, before, heads_input({Port::attended}, spec_.heads));
    if (index < spec_.layers)
      output({Port::queries}, project(index, norm(x, model_.layers[index].attention_norm)).q);
  }
  return finish("between_attentions");
}

Graph GraphBuilder::attention(const Past& past, int rows) {
  const auto first_rows = [&](Port::Kind kind, int heads) {
    const Value all = heads_input({kind}, heads);
    return rows < rows_ ? slice(all, 2, 0, rows) : all;
  };
  const Projections fresh{first_rows(Port::queries, spec_.heads), first_rows(Port::keys, spec_.kv_heads),
                          first_rows(Port::values, spec_.kv_heads)};
  const Value attended = attend(0, fresh, past);
  output({Port::attended}, rows < rows_ ? pad_with_zeros(attended, 2, rows_ - rows) : attended);
  return finish("attention");
}

Graph GraphBuilder::all_layers(const Past& past) {
  auto [x, fresh] = begin();
  for (int layer = 0; layer < spec_.layers; ++layer) {
    if (layer > 0) fresh = project(layer, norm(x, model_.layers[layer].attention_norm));
    x = finish_layer(layer, x, attend(layer, fresh, past));
  }
  return finish("all_layers");
}

Graph GraphBuilder::output_head() {
  Value x = rows_input({Port::hidden, spec_.layers}, spec_.hidden_size);
  if (!model_.fusion || model_.fusion->norms_logits) x = norm(x, model_.final_norm);
  output({Port::logits}, matmul_transposed(x, weights_.matrix(model_.head)));
  return finish("output_head");
}

}  // namespace octavo::openvino
