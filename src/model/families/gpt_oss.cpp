// gpt-oss: attention with sinks, a sliding window in every other layer, and experts with biases and a clamped
// activation. The experts are published as MXFP4.

#include "model/family.h"

namespace octavo::model::gpt_oss {
namespace {

constexpr int kFullAttentionPeriod = 2;

void set_layers(ModelSpec& spec, int count, int chosen, int size) {
  for (LayerSpec& layer : spec.layers) {
    layer.attention().has_sinks = true;
    layer.mlp = Experts{
        .count = count, .chosen = chosen, .normalises = true, .expert = {size, Activation::clamped_silu}};
  }
}

Description from_config(const Config& given) {
  const Config config = given.with_defaults({{"head_dim", 64},
                                             {"rope_theta", 150000},
                                             {"rms_norm_eps", 1e-5},
                                             {"sliding_window", 128},
                                             {"max_position_embeddings", 131072},
                                             {"num_experts_per_tok", 4},
                                             {"rope_parameters",
                                              {{"rope_type", "yarn"},
                                               {"factor", 32},
                                               {"truncate", false},
                                               {"original_max_position_embeddings", 4096}}}});
  if (config.number("swiglu_limit").value_or(7) != 7) config.refuse("swiglu_limit", "7");
  if (config.number("swiglu_alpha").value_or(1.702) != 1.702) config.refuse("swiglu_alpha", "1.702");
  Description model = describe_decoder(config);
  set_windows(config, model.spec, [](int layer) { return (layer + 1) % kFullAttentionPeriod != 0; });
  const int count = config.size("num_local_experts", kMaxExperts);
  set_layers(model.spec, count, config.size("num_experts_per_tok", count),
             config.size("intermediate_size", kMaxExpertSize));
  model.tensors.names[Role::router] = "mlp.router";
  model.tensors.names[Role::sinks] = "self_attn.sinks";
  model.tensors.expert_names.clear();
  model.tensors.experts_alternate = model.tensors.experts_are_transposed = true;
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  // Ollama's files do not name the kind of scaling, and only new ones of llama.cpp's say that it is not
  // truncated.
  RopeSettings rope = read_rope(gguf);
  if (rope.factor != 1) rope.kind = "yarn";
  rope.truncate = gguf.boolean("rope.scaling.yarn_truncate").value_or(false);
  Description model = describe_decoder(gguf, rope);
  ModelSpec& spec = model.spec;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (!gguf.slides(layer, kFullAttentionPeriod)) spec.layers[layer].attention().window = 0;
  }
  const int count = gguf.size("expert_count", kMaxExperts);
  set_layers(spec, count, gguf.size("expert_used_count", count),
             gguf.size_or("expert_feed_forward_length", spec.stated_mlp_size, kMaxExpertSize));
  TensorNames& names = model.tensors.names;
  names[Role::sinks] = gguf.has_tensor(0, "attn_sinks") ? "attn_sinks" : "attn_sinks.weight";
  if (gguf.has_tensor(0, "attn_out.weight")) names[Role::o] = "attn_out";
  if (!gguf.has_tensor(0, "ffn_norm.weight")) names[Role::mlp_norm] = "post_attention_norm";
  model.tensors.experts_alternate = true;
  return model;
}

}  // namespace

Family family() {
  return {.name = "gpt_oss",
          .model_types = {"gpt_oss"},
          .gguf_architectures = {"gpt-oss", "gptoss"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::gpt_oss
