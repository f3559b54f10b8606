// Gemma 4: Gemma 3's layers, with normalised values, unscaled scores, a scale on each layer's output and
// capped logits. Layers with a sliding window have narrower attention heads than the others. The small models
// share KV between layers and give each layer an embedding of its own, and 26B has experts beside each MLP.

#include "model/families/gemma4.h"

#include <cmath>

#include "base/fail.h"

namespace octavo::model::gemma4 {
namespace {

constexpr int kFullAttentionPeriod = 6;
constexpr double kFullRopeTheta = 1e6, kFullRopeShare = 0.25;

Experts make_experts(int count, int chosen, int size) {
  return {.count = count, .chosen = chosen, .normalises = true, .expert = {size, Activation::gelu}};
}

// Each of the last layers reads the KV of the last earlier layer of its own kind that has some.
void share_kv(ModelSpec& spec, std::int64_t shared_layers, std::string_view source) {
  const int first =
      spec.layer_count() - static_cast<int>(std::clamp<std::int64_t>(shared_layers, 0, spec.layer_count()));
  for (int layer = first; layer < spec.layer_count(); ++layer) {
    Attention& own = spec.layers[layer].attention();
    for (int earlier = 0; earlier < first; ++earlier) {
      const Attention& other = spec.attention(earlier);
      if (other.window == own.window && other.head_size == own.head_size && other.kv_heads == own.kv_heads)
        own.kv_source = earlier;
    }
    if (!own.kv_source) {
      fail(ErrorKind::bad_file, "{}: layer {} has no earlier layer whose KV it could share", source, layer);
    }
  }
}

// A picture's tokens see each other only in the layers with a window.
void see_ahead_in_pictures(ModelSpec& spec) {
  for (LayerSpec& layer : spec.layers) {
    if (layer.attention().window > 0) layer.attention().sees_ahead = SeesAhead::within_picture;
  }
}

Description finish(Description model, const std::optional<Experts>& experts) {
  const float root = std::sqrt(static_cast<float>(model.spec.hidden_size));
  model.spec.embedding_scale = root;
  for (LayerSpec& layer : model.spec.layers) {
    layer.norms = Norms::before_and_after_branches;
    layer.scales_output = layer.attention().qk_norm = layer.attention().v_norm = true;
    const Mlp mlp{layer.dense_mlp()->size, Activation::gelu};
    layer.mlp = mlp;
    if (experts) layer.mlp = MlpAndExperts{mlp, *experts};
  }
  model.tensors.scales = {{Role::router, 1 / root}, {Role::layer_input_projection, 1 / root}};
  model.tensors.head_size_for_scores = 1;
  model.tensors.rope_spans_head = true;
  model.tensors.expert_names.clear();
  return model;
}

// Newer configs list the layers whose heads differ, and older ones give the heads of full attention.
void read_heads(const Config& config, int layer, Attention& attention) {
  if (!config.has("per_layer_config") && attention.window == 0) {
    attention.head_size = config.size_or("global_head_dim", 512, kMaxStatedHeadSize);
    if (config.boolean("attention_k_eq_v") == true)
      attention.kv_heads = config.size_or("num_global_key_value_heads", attention.kv_heads, kMaxHeads);
  }
  const Config layers = config.section("per_layer_config");
  for (const int digits : {1, 2, 3}) {
    const Config own = layers.section(fmt::format("{:0{}}", layer, digits));
    attention.head_size = own.size_or("head_dim", attention.head_size, kMaxStatedHeadSize);
    attention.kv_heads = own.size_or("num_key_value_heads", attention.kv_heads, kMaxHeads);
  }
}

void name_tensors(TensorLayout& tensors) {
  tensors.names[Role::mlp_norm] = "pre_feedforward_layernorm";
  tensors.names[Role::router] = "router.proj";
  tensors.names.insert({{Role::after_mixer_norm, "post_attention_layernorm"},
                        {Role::after_mlp_norm, "post_feedforward_layernorm"},
                        {Role::output_scale, "layer_scalar"},
                        {Role::router_norm, "router.scale"},
                        {Role::expert_scales, "router.per_expert_scale"},
                        {Role::experts_norm, "pre_feedforward_layernorm_2"},
                        {Role::after_dense_norm, "post_feedforward_layernorm_1"},
                        {Role::after_experts_norm, "post_feedforward_layernorm_2"},
                        {Role::layer_embedding, "embed_tokens_per_layer"},
                        {Role::layer_input_projection, "per_layer_model_projection"},
                        {Role::layer_input_norm, "per_layer_projection_norm"},
                        {Role::layer_input_gate, "per_layer_input_gate"},
                        {Role::layer_input_output, "per_layer_projection"},
                        {Role::after_layer_input_norm, "post_per_layer_input_norm"}});
  tensors.stacked_expert_names = {{Role::gate, "experts.gate_up_proj"},
                                  {Role::up, "experts.gate_up_proj"},
                                  {Role::down, "experts.down_proj"}};
}

Description from_config(const Config& config) {
  return describe(config, config.text_model().integer("num_kv_shared_layers").value_or(0));
}

Description from_gguf(const GgufMetadata& gguf) {
  return describe(gguf, gguf.integer("attention.shared_kv_layers").value_or(0));
}

}  // namespace

Description describe(const Config& given, std::int64_t shared_layers) {
  const bool is_unified = given.string("model_type").value_or("").starts_with("gemma4_unified");
  const Config config =
      given.text_model().with_defaults({{"vocab_size", 262144},
                                        {"num_attention_heads", 8},
                                        {"num_key_value_heads", 4},
                                        {"head_dim", 256},
                                        {"max_position_embeddings", is_unified ? 262144 : 131072},
                                        {"sliding_window", is_unified ? 1024 : 512},
                                        {"hidden_size_per_layer_input", is_unified ? 0 : 256},
                                        {"tie_word_embeddings", true}});
  if (config.string("hidden_activation").value_or("gelu_pytorch_tanh") != "gelu_pytorch_tanh")
    config.refuse("hidden_activation", "gelu_pytorch_tanh");
  if (config.string("use_bidirectional_attention") == "all")
    config.refuse("use_bidirectional_attention", "vision or null");

  Description model = describe_decoder(config, RopeSettings());
  ModelSpec& spec = model.spec;
  set_windows(config, spec, [](int layer) { return (layer + 1) % kFullAttentionPeriod != 0; });
  spec.layers.back().attention().window = 0;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    Attention& attention = spec.layers[layer].attention();
    read_heads(config, layer, attention);
    attention.rope =
        attention.window > 0
            ? read_rope_of(config, "sliding_attention", attention.head_size, kUsualRopeTheta, 1)
            : read_rope_of(config, "full_attention", attention.head_size, kFullRopeTheta, kFullRopeShare);
  }
  share_kv(spec, shared_layers, config.source());
  for (LayerSpec& layer : spec.layers) {
    if (layer.attention().kv_source && config.boolean("use_double_wide_mlp") == true)
      layer.mlp = Mlp{2 * spec.stated_mlp_size};
  }
  if (config.integer("hidden_size_per_layer_input") != 0)
    spec.layer_input_size = config.size("hidden_size_per_layer_input", kMaxStatedHeadSize);
  if (config.has("final_logit_softcapping")) spec.logit_cap = config.factor_or("final_logit_softcapping", 1);
  if (config.string("use_bidirectional_attention") == "vision") see_ahead_in_pictures(spec);
  name_tensors(model.tensors);
  model.tensors.keys_serve_as_values = config.boolean("attention_k_eq_v").value_or(false);
  if (config.boolean("enable_moe_block") != true) return finish(std::move(model), std::nullopt);
  const int count = config.size("num_experts", kMaxExperts);
  return finish(std::move(model), make_experts(count, config.size("top_k_experts", count),
                                               config.size("moe_intermediate_size", kMaxExpertSize)));
}

Description describe(const GgufMetadata& gguf, std::int64_t shared_layers) {
  Description model = describe_decoder(gguf);
  ModelSpec& spec = model.spec;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    spec.layers[layer].mlp = Mlp{gguf.size_of_layer("feed_forward_length", layer)};
    Attention& attention = spec.layers[layer].attention();
    attention.kv_heads = gguf.size_of_layer("attention.head_count_kv", layer, kMaxHeads);
    if (gguf.slides(layer, kFullAttentionPeriod)) {
      attention.head_size = gguf.size("attention.key_length_swa", kMaxStatedHeadSize);
      attention.rope = read_window_rope(gguf, attention.head_size);
    } else {
      attention.window = 0;
    }
  }
  spec.stated_mlp_size = spec.layers[0].dense_mlp()->size;
  share_kv(spec, shared_layers, gguf.source());
  if (gguf.integer("embedding_length_per_layer_input").value_or(0) != 0)
    spec.layer_input_size = gguf.size("embedding_length_per_layer_input", kMaxStatedHeadSize);
  if (gguf.number("final_logit_softcapping").value_or(0) != 0)
    spec.logit_cap = gguf.factor_or("final_logit_softcapping", 1);
  // GGUF has no key for this. Only the small models, which have per-layer embeddings, are causal throughout.
  if (spec.layer_input_size == 0) see_ahead_in_pictures(spec);
  const char* ollamas_scales = "ffn_gate_inp.per_expert_scale";
  model.tensors.names.insert(
      {{Role::output_scale, "layer_output_scale.weight"},
       {Role::router_norm, "ffn_gate_inp.scale"},
       {Role::expert_scales, gguf.any_layer_has(ollamas_scales) ? ollamas_scales : "ffn_down_exps.scale"},
       {Role::experts_norm, "pre_ffw_norm_2"},
       {Role::after_dense_norm, "post_ffw_norm_1"},
       {Role::after_experts_norm, "post_ffw_norm_2"},
       {Role::layer_embedding, "per_layer_token_embd"},
       {Role::layer_input_projection, "per_layer_model_proj"},
       {Role::layer_input_norm, "per_layer_proj_norm"},
       {Role::layer_input_gate, "inp_gate"},
       {Role::layer_input_output, "proj"},
       {Role::after_layer_input_norm, "post_norm"}});
  model.tensors.keys_serve_as_values = true;
  if (gguf.integer("expert_count").value_or(0) == 0) return finish(std::move(model), std::nullopt);
  const int count = gguf.size("expert_count", kMaxExperts);
  return finish(std::move(model), make_experts(count, gguf.size("expert_used_count", count),
                                               gguf.size("expert_feed_forward_length", kMaxExpertSize)));
}

Family family() {
  return {.name = "gemma4",
          .model_types = {"gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"},
          .gguf_architectures = {"gemma4"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::gemma4
