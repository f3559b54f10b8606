// LFM2: most layers mix tokens by a short gated convolution, and the others by attention with QK norms. In
// the larger models, all but the first layers have experts, which are chosen by a sigmoid.

#include "model/families/lfm2.h"

namespace octavo::model::lfm2 {
namespace {

constexpr float kRoutingEpsilon = 1e-6F;

void set_experts(ModelSpec& spec, Experts experts, std::int64_t dense_layers) {
  experts.routing = Routing::sigmoid;
  experts.epsilon = kRoutingEpsilon;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (layer >= dense_layers) spec.layers[layer].mlp = experts;
  }
}

// A dense model's config gives the size that an MLP without a gate would have.
int adjusted_mlp_size(const Config& config) {
  const int stated = config.size(config.has("block_ff_dim") ? "block_ff_dim" : "intermediate_size");
  if (config.boolean("block_auto_adjust_ff_dim") == false) return stated;
  const int with_gate = 2 * stated / 3;
  if (config.is_set_to_null("block_ffn_dim_multiplier")) return with_gate;
  const int multiple = config.size_or("block_multiple_of", 256);
  const double scaled = config.number("block_ffn_dim_multiplier").value_or(1) * with_gate;
  return (static_cast<int>(std::clamp<double>(scaled, 0, kMaxSize)) + multiple - 1) / multiple * multiple;
}

std::vector<std::string> read_layer_types(const Config& config, int layers) {
  std::vector<std::string> types = config.layer_types(layers, {"conv", "full_attention"});
  const formats::Json& listed = config["full_attn_idxs"];
  for (int layer = static_cast<int>(types.size()); layer < layers; ++layer)
    types.emplace_back(
        listed.is_null() || std::count(listed.begin(), listed.end(), layer) > 0 ? "full_attention" : "conv");
  return types;
}

Description from_config(const Config& given) {
  const Config text = given.text_model();
  const bool has_experts = text.string("model_type") == "lfm2_moe";
  const Config config = text.with_defaults({{"rope_theta", 1e6},
                                            {"rms_norm_eps", text.number("norm_eps").value_or(1e-5)},
                                            {"intermediate_size", text["block_ff_dim"]},
                                            {"max_position_embeddings", 128000},
                                            {"conv_L_cache", 3},
                                            {"tie_word_embeddings", true}});
  Description model = describe_decoder(config);
  ModelSpec& spec = model.spec;
  model.tensors.tied = config.boolean("tie_embedding").value_or(model.tensors.tied);
  if (!has_experts)
    spec.stated_mlp_size = checked_size(adjusted_mlp_size(config), config.source(), "the MLP's size");
  for (LayerSpec& layer : spec.layers) layer.mlp = Mlp{spec.stated_mlp_size};
  set_mixers(config, read_layer_types(config, spec.layer_count()), model);
  TensorNames& names = model.tensors.names;
  names[Role::o] = "self_attn.out_proj";
  names[Role::q_norm] = "self_attn.q_layernorm";
  names[Role::k_norm] = "self_attn.k_layernorm";
  if (!has_experts) return model;

  const int count = config.size("num_experts", kMaxExperts);
  set_experts(spec,
              {.count = count,
               .chosen = config.size("num_experts_per_tok", count),
               .normalises = config.boolean("norm_topk_prob").value_or(true),
               .expert = {config.size("moe_intermediate_size", kMaxExpertSize)},
               .scale = config.factor_or("routed_scaling_factor", 1)},
              config.integer("num_dense_layers").value_or(2));
  names[Role::router] = "feed_forward.gate";
  names[Role::choice_bias] = "feed_forward.expert_bias";
  model.tensors.expert_names = {{Role::gate, "feed_forward.experts.{}.w1"},
                                {Role::up, "feed_forward.experts.{}.w3"},
                                {Role::down, "feed_forward.experts.{}.w2"}};
  for (auto& entry : model.tensors.stacked_expert_names)
    entry.second.replace(0, entry.second.find('.'), "feed_forward");
  return model;
}

}  // namespace

void set_mixers(const Config& config, const std::vector<std::string>& types, Description& model) {
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    model.spec.layers[layer].attention().qk_norm = true;
    if (types[layer] == "conv")
      model.spec.layers[layer].mixer =
          ShortConv{model.spec.hidden_size, config.size("conv_L_cache", kMaxTaps)};
  }
  model.tensors.rename({{Role::mixer_norm, "operator_norm"},
                        {Role::recurrent_input, "conv.in_proj"},
                        {Role::convolution, "conv.conv.weight"},
                        {Role::convolution_bias, "conv.conv.bias"},
                        {Role::recurrent_output, "conv.out_proj"},
                        {Role::mlp_norm, "ffn_norm"},
                        {Role::gate, "feed_forward.w1"},
                        {Role::up, "feed_forward.w3"},
                        {Role::down, "feed_forward.w2"},
                        {Role::final_norm, "embedding_norm"}});
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf);
  ModelSpec& spec = model.spec;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    spec.layers[layer].attention().qk_norm = true;
    if (gguf.has_tensor(layer, "shortconv.conv.weight"))
      spec.layers[layer].mixer = ShortConv{spec.hidden_size, gguf.size("shortconv.l_cache", kMaxTaps)};
  }
  model.tensors.rename({{Role::recurrent_input, "shortconv.in_proj"},
                        {Role::convolution, "shortconv.conv.weight"},
                        {Role::convolution_bias, "shortconv.conv.bias"},
                        {Role::recurrent_output, "shortconv.out_proj"}});
  if (gguf.tensors().contains("token_embd_norm.weight"))
    model.tensors.names[Role::final_norm] = "token_embd_norm";
  if (gguf.integer("expert_count").value_or(0) == 0) return model;
  const int count = gguf.size("expert_count", kMaxExperts);
  set_experts(spec,
              {.count = count,
               .chosen = gguf.size("expert_used_count", count),
               .normalises = gguf.boolean("expert_weights_norm").value_or(true),
               .expert = {gguf.size("expert_feed_forward_length", kMaxExpertSize)},
               .scale = gguf.factor_or("expert_weights_scale", 1)},
              gguf.integer("leading_dense_block_count").value_or(0));
  return model;
}

Family family() {
  return {.name = "lfm2",
          .model_types = {"lfm2", "lfm2_moe", "lfm2_vl"},
          .gguf_architectures = {"lfm2", "lfm2moe"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::lfm2
