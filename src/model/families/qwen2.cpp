// Qwen2 and Qwen2.5: Llama with biases on Q, K and V.

#include "model/family.h"

namespace octavo::model::qwen2 {
namespace {

Description with_biases(Description model) {
  model.tensors.requires_qkv_bias = true;
  return model;
}

Description from_config(const Config& config) {
  Description model = describe_decoder(config.with_defaults({{"max_position_embeddings", 32768}}));
  set_upper_windows(config, model.spec);
  return with_biases(std::move(model));
}

Description from_gguf(const GgufMetadata& gguf) { return with_biases(describe_decoder(gguf)); }

}  // namespace

Family family() {
  return {.name = "qwen2",
          .model_types = {"qwen2"},
          .gguf_architectures = {"qwen2"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::qwen2
