// Phi-3 and Phi-4: Llama with Q, K and V in one tensor, and gate and up in another. RoPE may rotate only a
// part of each attention head.

#include "model/family.h"

namespace octavo::model::phi3 {
namespace {

Description finish(Description model, const std::string& qkv, const std::string& gate_up) {
  for (const Role role : {Role::q, Role::k, Role::v}) model.tensors.names[role] = qkv;
  for (const Role role : {Role::gate, Role::up}) model.tensors.names[role] = gate_up;
  // The longer models name a window that covers their whole context.
  for (LayerSpec& layer : model.spec.layers) {
    if (layer.attention().window >= model.spec.context) layer.attention().window = 0;
  }
  return model;
}

Description from_config(const Config& given) {
  const Config config = given.with_defaults({{"max_position_embeddings", 4096}, {"rms_norm_eps", 1e-5}});
  require_silu(config);
  const double theta = config.number("rope_theta").value_or(kUsualRopeTheta);
  RopeSettings rope = read_partial_rope(config, rope_parameters(config), theta);
  if (rope.kind == "yarn") rope.kind = "longrope";  // Some early configs call it so.
  Description model = describe_decoder(config, rope);
  if (config.has("sliding_window")) set_windows(config, model.spec);
  return finish(std::move(model), "self_attn.qkv_proj", "mlp.gate_up_proj");
}

Description from_gguf(const GgufMetadata& gguf) {
  return finish(describe_decoder(gguf, read_partial_rope(gguf)), "attn_qkv", "ffn_up");
}

}  // namespace

Family family() {
  return {.name = "phi3",
          .model_types = {"phi3"},
          .gguf_architectures = {"phi3"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::phi3
