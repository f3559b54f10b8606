// Qwen3: Llama with a norm on each query head and key head.

#include "model/family.h"

namespace octavo::model::qwen3 {
namespace {

Description with_qk_norms(Description model) {
  for (LayerSpec& layer : model.spec.layers) layer.attention().qk_norm = true;
  return model;
}

Description from_config(const Config& config) {
  Description model =
      describe_decoder(config.with_defaults({{"head_dim", 128}, {"max_position_embeddings", 32768}}));
  set_upper_windows(config, model.spec);
  return with_qk_norms(std::move(model));
}

Description from_gguf(const GgufMetadata& gguf) { return with_qk_norms(describe_decoder(gguf)); }

}  // namespace

Family family() {
  return {.name = "qwen3",
          .model_types = {"qwen3"},
          .gguf_architectures = {"qwen3"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::qwen3
