// Qwen3 with a mixture of experts in place of the MLP, in all layers or in some.

#include <algorithm>

#include "model/family.h"

namespace octavo::model::qwen3_moe {
namespace {

Description from_config(const Config& given) {
  const Config config = given.with_defaults({{"max_position_embeddings", 32768},
                                             {"num_local_experts", 128},
                                             {"num_experts_per_tok", 8},
                                             {"moe_intermediate_size", 768},
                                             {"decoder_sparse_step", 1}});
  Description model = describe_decoder(config);
  if (config.boolean("use_sliding_window") == true) set_windows(config, model.spec);

  const int count = config.size(config.has("num_experts") ? "num_experts" : "num_local_experts", kMaxExperts);
  const Experts experts{.count = count,
                        .chosen = config.size("num_experts_per_tok", count),
                        .normalises = config.boolean("norm_topk_prob").value_or(false),
                        .expert = {config.size("moe_intermediate_size", kMaxExpertSize)}};
  const int period = config.size("decoder_sparse_step", kMaxLayers);
  const formats::Json& dense_layers = config["mlp_only_layers"];
  for (int index = 0; index < model.spec.layer_count(); ++index) {
    LayerSpec& layer = model.spec.layers[index];
    layer.attention().qk_norm = true;
    const bool is_listed = std::count(dense_layers.begin(), dense_layers.end(), index) > 0;
    if ((index + 1) % period == 0 && !is_listed) layer.mlp = experts;
  }
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf);
  const int count = gguf.size("expert_count", kMaxExperts);
  const Experts experts{.count = count,
                        .chosen = gguf.size("expert_used_count", count),
                        .normalises = gguf.boolean("expert_weights_norm").value_or(true),
                        .expert = {gguf.size("expert_feed_forward_length", kMaxExpertSize)}};
  for (LayerSpec& layer : model.spec.layers) {
    layer.attention().qk_norm = true;
    layer.mlp = experts;
  }
  return model;
}

}  // namespace

Family family() {
  return {.name = "qwen3_moe",
          .model_types = {"qwen3_moe"},
          .gguf_architectures = {"qwen3moe"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::qwen3_moe
