// Llama 1 to 3, and the many models that copy its architecture, such as SmolLM2.

#include "model/family.h"

namespace octavo::model::llama {
namespace {

Description from_config(const Config& config) {
  return describe_decoder(config.with_defaults({{"max_position_embeddings", 2048}}));
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf);
  model.tensors.interleaved_rope = true;
  return model;
}

}  // namespace

Family family() {
  return {.name = "llama",
          .model_types = {"llama"},
          .gguf_architectures = {"llama"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::llama
