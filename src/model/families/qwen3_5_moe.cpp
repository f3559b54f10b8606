// Qwen3.5 with a mixture of experts in place of each MLP, and a shared expert that has a gate of its own.

#include "model/families/qwen3_5.h"

namespace octavo::model::qwen3_5_moe {
namespace {

Description from_config(const Config& given) {
  const Config config = given.text_model().with_defaults({{"num_experts", 256},
                                                          {"num_experts_per_tok", 8},
                                                          {"moe_intermediate_size", 512},
                                                          {"shared_expert_intermediate_size", 512}});
  const int count = config.size("num_experts", kMaxExperts);
  const Experts experts{.count = count,
                        .chosen = config.size("num_experts_per_tok", count),
                        .normalises = true,
                        .expert = {config.size("moe_intermediate_size", kMaxExpertSize)},
                        .shared_size = config.size("shared_expert_intermediate_size", kMaxExpertSize),
                        .gates_shared = true};
  Description model =
      qwen3_5::from_config(config.with_defaults({{"intermediate_size", experts.expert.size}}));
  for (LayerSpec& layer : model.spec.layers) layer.mlp = experts;
  model.tensors.names[Role::shared_router] = "mlp.shared_expert_gate";
  model.tensors.shared_expert_names = {{Role::gate, "mlp.shared_expert.gate_proj"},
                                       {Role::up, "mlp.shared_expert.up_proj"},
                                       {Role::down, "mlp.shared_expert.down_proj"}};
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = qwen3_5::from_gguf(gguf);
  const int count = gguf.size("expert_count", kMaxExperts);
  const Experts experts{.count = count,
                        .chosen = gguf.size("expert_used_count", count),
                        .normalises = true,
                        .expert = {gguf.size("expert_feed_forward_length", kMaxExpertSize)},
                        .shared_size = gguf.size("expert_shared_feed_forward_length", kMaxExpertSize),
                        .gates_shared = true};
  for (LayerSpec& layer : model.spec.layers) layer.mlp = experts;
  model.tensors.names[Role::shared_router] = "ffn_gate_inp_shexp";
  return model;
}

}  // namespace

Family family() {
  return {.name = "qwen3_5_moe",
          .model_types = {"qwen3_5_moe", "qwen3_5_moe_text"},
          .gguf_architectures = {"qwen35moe"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::qwen3_5_moe
