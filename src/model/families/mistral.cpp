// Mistral: Llama with a sliding window in every layer. llama.cpp's converter labels these models llama.

#include "model/family.h"

namespace octavo::model::mistral {
namespace {

Description from_config(const Config& config) {
  Description model = describe_decoder(config.with_defaults({{"max_position_embeddings", 131072}}));
  set_windows(config, model.spec);
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf);
  model.tensors.interleaved_rope = true;
  return model;
}

}  // namespace

Family family() {
  return {.name = "mistral",
          .model_types = {"mistral"},
          .gguf_architectures = {"mistral"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::mistral
