// Nemotron-H: each layer is one branch, of Mamba-2, attention without RoPE, an MLP or experts. The MLPs have
// no gate, and the experts are chosen by a sigmoid.

#include "base/fail.h"
#include "model/family.h"
#include "model/load/mamba2.h"

namespace octavo::model::nemotron_h {
namespace {

Experts complete(Experts experts) {
  constexpr float kRoutingEpsilon = 1e-20F;
  experts.expert.activation = Activation::squared_relu;
  experts.routing = Routing::sigmoid;
  experts.epsilon = kRoutingEpsilon;
  return experts;
}

// M is Mamba, * attention, - an MLP and E experts. Newer configs have a list of words.
std::string read_pattern(const Config& config) {
  if (!config.has("layers_block_type")) {
    std::string pattern = config.string("hybrid_override_pattern").value_or("");
    if (pattern.empty() || pattern.find_first_not_of("M*-E") != pattern.npos)
      config.refuse("hybrid_override_pattern", "a text of M, *, - and E");
    return pattern;
  }
  const std::map<std::string, char> letters{{"mamba", 'M'},     {"linear_attention", 'M'},
                                            {"attention", '*'}, {"full_attention", '*'},
                                            {"mlp", '-'},       {"moe", 'E'}};
  std::string pattern;
  for (const std::string& type : config.layer_types(
           static_cast<int>(config["layers_block_type"].size()),
           {"mamba", "linear_attention", "attention", "full_attention", "mlp", "moe"}, "layers_block_type"))
    pattern += letters.at(type);
  return pattern;
}

Experts read_experts(const Config& config) {
  if (config.integer("n_group").value_or(1) != 1) config.refuse("n_group", "1");
  if (config.has("moe_latent_size")) config.refuse("moe_latent_size", "null");
  const int count = config.size("n_routed_experts", kMaxExperts);
  return complete({.count = count,
                   .chosen = config.size("num_experts_per_tok", count),
                   .normalises = config.boolean("norm_topk_prob").value_or(true),
                   .expert = {config.size("moe_intermediate_size", kMaxExpertSize)},
                   .shared_size = config.size("moe_shared_expert_intermediate_size", kMaxExpertSize),
                   .scale = config.factor_or("routed_scaling_factor", 1)});
}

void name_tensors(TensorLayout& tensors) {
  tensors.rename({{Role::embedding, "embeddings"},
                  {Role::mixer_norm, "norm"},
                  {Role::mlp_norm, "norm"},
                  {Role::q, "mixer.q_proj"},
                  {Role::k, "mixer.k_proj"},
                  {Role::v, "mixer.v_proj"},
                  {Role::o, "mixer.o_proj"},
                  {Role::up, "mixer.up_proj"},
                  {Role::down, "mixer.down_proj"},
                  {Role::router, "mixer.gate"},
                  {Role::choice_bias, "mixer.gate.e_score_correction_bias"},
                  {Role::final_norm, "norm_f"}});
  tensors.expert_names = {{Role::up, "mixer.experts.{}.up_proj"}, {Role::down, "mixer.experts.{}.down_proj"}};
  tensors.stacked_expert_names = {{Role::up, "mixer.experts.up_proj"},
                                  {Role::down, "mixer.experts.down_proj"}};
  tensors.shared_expert_names = {{Role::up, "mixer.shared_experts.up_proj"},
                                 {Role::down, "mixer.shared_experts.down_proj"}};
  tensors.unused_prefixes = {"mtp."};
}

Description from_config(const Config& given) {
  const std::string pattern = read_pattern(given);
  const Config config =
      given.with_defaults({{"num_hidden_layers", pattern.size()},
                           {"rms_norm_eps", given.number("layer_norm_epsilon").value_or(1e-5)},
                           {"head_dim", given.integer("attention_head_dim").value_or(128)},
                           {"max_position_embeddings", 4096}});
  if (config.string("mlp_hidden_act").value_or("relu2") != "relu2") config.refuse("mlp_hidden_act", "relu2");
  if (config.string("mamba_hidden_act").value_or("silu") != "silu") config.refuse("mamba_hidden_act", "silu");
  Description model = describe_decoder(config, RopeSettings());
  if (model.spec.layers.size() != pattern.size())
    config.refuse("num_hidden_layers", "the number of the layers' types");
  model.spec.norm_epsilon = config.factor_or("layer_norm_epsilon", 1e-5);
  const Mamba2 mamba{
      .heads = config.size_or("mamba_num_heads", 128, kMaxHeads),
      .head_size = config.size_or("mamba_head_dim", 64, kMaxStateSize),
      .groups = config.size_or(config.has("mamba_n_groups") ? "mamba_n_groups" : "n_groups", 8, kMaxHeads),
      .state_size = config.size_or("ssm_state_size", 128, kMaxStateSize),
      .taps = config.size_or(config.has("mamba_d_conv") ? "mamba_d_conv" : "conv_kernel", 4, kMaxTaps)};
  for (int index = 0; index < model.spec.layer_count(); ++index) {
    LayerSpec& layer = model.spec.layers[index];
    layer.attention().rope.kind = "none";
    if (pattern[index] != '*') layer.mixer = NoBranch();
    if (pattern[index] == 'M') layer.mixer = mamba;
    layer.mlp = NoBranch();
    if (pattern[index] == '-') layer.mlp = Mlp{model.spec.stated_mlp_size, Activation::squared_relu};
    if (pattern[index] == 'E') layer.mlp = read_experts(config);
  }
  prepare_for_mamba2(config, "mixer.", model.tensors);
  name_tensors(model.tensors);
  return model;
}

Experts read_experts(const GgufMetadata& gguf) {
  if (gguf.integer("expert_group_count").value_or(1) > 1)
    fail(ErrorKind::bad_file, "{} chooses its experts by groups, which is not supported; use another model",
         gguf.source());
  const int count = gguf.size("expert_count", kMaxExperts);
  return complete({.count = count,
                   .chosen = gguf.size("expert_used_count", count),
                   .normalises = gguf.boolean("expert_weights_norm").value_or(true),
                   .expert = {gguf.size("expert_feed_forward_length", kMaxExpertSize)},
                   .shared_size = gguf.size("expert_shared_feed_forward_length", kMaxExpertSize),
                   .scale = gguf.factor_or("expert_weights_scale", 1)});
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf, {.context = gguf.size("context_length", kMaxContext)});
  for (int index = 0; index < model.spec.layer_count(); ++index) {
    LayerSpec& layer = model.spec.layers[index];
    layer.attention().rope.kind = "none";
    if (!gguf.has_tensor(index, "attn_output.weight")) layer.mixer = NoBranch();
    layer.mlp = NoBranch();
    if (gguf.has_tensor(index, "ffn_up.weight"))
      layer.mlp = Mlp{gguf.size_of_layer("feed_forward_length", index), Activation::squared_relu};
    if (gguf.has_tensor(index, "ffn_gate_inp.weight")) layer.mlp = read_experts(gguf);
  }
  set_mamba2_layers(gguf, model);
  model.tensors.names[Role::mlp_norm] = "attn_norm";
  return model;
}

}  // namespace

Family family() {
  return {.name = "nemotron_h",
          .model_types = {"nemotron_h"},
          .gguf_architectures = {"nemotron_h", "nemotron_h_moe"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::nemotron_h
