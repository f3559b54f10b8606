// Qwen3.5 and 3.6: three layers of every four are Gated DeltaNet, and the fourth is attention with an output
// gate, whose RoPE rotates a quarter of each head. Its pairs take turns to follow the sequence, a picture's
// rows and its columns.

#include "model/families/qwen3_5.h"

namespace octavo::model::qwen3_5 {
namespace {

constexpr int kAttentionPeriod = 4;

template <class IsRecurrent>
void set_mixers(ModelSpec& spec, const DeltaNet& delta_net, const IsRecurrent& is_recurrent) {
  for (int index = 0; index < spec.layer_count(); ++index) {
    LayerSpec& layer = spec.layers[index];
    layer.attention().qk_norm = true;
    layer.attention().output_gate = OutputGate::by_element;
    if (is_recurrent(index)) layer.mixer = delta_net;
  }
}

// `sections` has the number of pairs for each axis.
void set_rope_axes(ModelSpec& spec, std::vector<std::int64_t> sections) {
  if (sections.size() < 3) sections = {11, 11, 10};
  for (LayerSpec& layer : spec.layers) {
    Rope& rope = layer.attention().rope;
    for (int pair = 0; pair < std::ssize(rope.frequencies); ++pair)
      rope.axes.push_back(pair / 3 < sections[pair % 3] ? pair % 3 : 0);
  }
}

// Ollama's files keep these names and norms, but for GGUF's names inside the layer.
MtpLayout original_mtp_layout() {
  return {.layer_prefix = "mtp.layers.0.",
          .names = {{Role::feature_projection, "mtp.fc"},
                    {Role::embedding_norm, "mtp.pre_fc_norm_embedding"},
                    {Role::state_norm, "mtp.pre_fc_norm_hidden"},
                    {Role::final_norm, "mtp.norm"}},
          .norms_lack_one = true,
          .expert_names = {{Role::gate, "mlp.experts.{}.gate_proj"},
                           {Role::up, "mlp.experts.{}.up_proj"},
                           {Role::down, "mlp.experts.{}.down_proj"}}};
}

}  // namespace

Description from_config(const Config& given) {
  const Config config = given.text_model().with_defaults({{"head_dim", 256},
                                                          {"max_position_embeddings", 32768},
                                                          {"partial_rotary_factor", 0.25},
                                                          {"linear_conv_kernel_dim", 4},
                                                          {"linear_key_head_dim", 128},
                                                          {"linear_value_head_dim", 128},
                                                          {"linear_num_key_heads", 16},
                                                          {"linear_num_value_heads", 32}});
  require_silu(config);
  const double theta = config.number("rope_theta").value_or(kUsualRopeTheta);
  Description model = describe_decoder(config, read_partial_rope(config, rope_parameters(config), theta));
  const DeltaNet delta_net{.key_heads = config.size("linear_num_key_heads", kMaxHeads),
                           .value_heads = config.size("linear_num_value_heads", kMaxHeads),
                           .key_size = config.size("linear_key_head_dim", kMaxStateSize),
                           .value_size = config.size("linear_value_head_dim", kMaxStateSize),
                           .taps = config.size("linear_conv_kernel_dim", kMaxTaps)};
  std::vector<std::int64_t> sections;
  for (const formats::Json& pairs : rope_parameters(config)["mrope_section"]) {
    if (!pairs.is_number_integer()) config.refuse("mrope_section", "a list of integers");
    sections.push_back(pairs);
  }
  set_rope_axes(model.spec, sections);
  const int period = config.size_or("full_attention_interval", kAttentionPeriod);
  const auto types = config.layer_types(model.spec.layer_count(), {"linear_attention", "full_attention"});
  set_mixers(model.spec, delta_net, [&](int layer) {
    return types.empty() ? (layer + 1) % period != 0 : types[layer] == "linear_attention";
  });
  model.tensors.names.insert({{Role::recurrent_input, "linear_attn.in_proj_qkv"},
                              {Role::recurrent_gate, "linear_attn.in_proj_z"},
                              {Role::write_strength, "linear_attn.in_proj_b"},
                              {Role::decay, "linear_attn.in_proj_a"},
                              {Role::recurrent_output, "linear_attn.out_proj"},
                              {Role::recurrent_norm, "linear_attn.norm.weight"},
                              {Role::convolution, "linear_attn.conv1d.weight"},
                              {Role::decay_rate, "linear_attn.A_log"},
                              {Role::decay_bias, "linear_attn.dt_bias"}});
  model.tensors.queries_hold_gates = model.tensors.norms_lack_one = model.tensors.decay_rates_are_logs = true;
  model.tensors.unused_prefixes = {"mtp.", "model.visual."};
  model.mtp = original_mtp_layout();
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf, read_partial_rope(gguf));
  const int value_heads = gguf.size("ssm.time_step_rank", kMaxHeads);
  const DeltaNet delta_net{
      .key_heads = gguf.size("ssm.group_count", kMaxHeads),
      .value_heads = value_heads,
      .key_size = gguf.size("ssm.state_size", kMaxStateSize),
      .value_size = checked_size(gguf.size("ssm.inner_size") / value_heads, gguf.source(),
                                 "the size of a value head", kMaxStateSize),
      .taps = gguf.size("ssm.conv_kernel", kMaxTaps),
      .cycles_key_heads = gguf.boolean("ssm.v_head_reordered").value_or(true)};
  set_rope_axes(model.spec, gguf.integers("rope.dimension_sections"));
  set_mixers(model.spec, delta_net, [&](int layer) { return gguf.has_tensor(layer, "ssm_conv1d.weight"); });
  const bool joins_gate = gguf.any_layer_has("attn_qkv_gate.weight"),
             joins_decay = gguf.any_layer_has("ssm_beta_alpha.weight");
  model.tensors.queries_hold_gates = true;
  if (gguf.any_layer_has("ssm_dt")) model.tensors.names[Role::decay_bias] = "ssm_dt";  // Ollama's name.
  model.tensors.names[Role::mlp_norm] = "post_attention_norm";
  model.tensors.names.insert({{Role::recurrent_input, joins_gate ? "attn_qkv_gate" : "attn_qkv"},
                              {Role::recurrent_gate, joins_gate ? "attn_qkv_gate" : "attn_gate"},
                              {Role::write_strength, joins_decay ? "ssm_beta_alpha" : "ssm_beta"},
                              {Role::decay, joins_decay ? "ssm_beta_alpha" : "ssm_alpha"}});
  const std::string block = "blk." + std::to_string(model.spec.layer_count()) + ".";
  model.mtp = {block,
               {{Role::feature_projection, block + "nextn.eh_proj"},
                {Role::embedding_norm, block + "nextn.enorm"},
                {Role::state_norm, block + "nextn.hnorm"},
                {Role::final_norm, block + "nextn.shared_head_norm"}}};
  if (gguf.tensors().contains("mtp.fc.weight")) model.mtp = original_mtp_layout();
  return model;
}

Family family() {
  return {.name = "qwen3_5",
          .model_types = {"qwen3_5", "qwen3_5_text"},
          .gguf_architectures = {"qwen35"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::qwen3_5
