// Llama 1 to 3, and the many models that copy its architecture, such as SmolLM2 and SmolVLM's text model.

#include "model/family.h"

namespace octavo::model::llama {
namespace {

Description from_config(const Config& given) {
  // SmolVLM's files leave out what equals transformers' defaults.
  const Config config =
      !given.has("text_config") ? given : given.text_model().with_defaults({{"num_attention_heads", 32}});
  if (config.has("text_config") && config.string("model_type") != "llama" &&
      config.string("model_type") != given.string("model_type"))
    config.refuse("model_type", "llama");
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
          .model_types = {"llama", "idefics3", "smolvlm"},
          .gguf_architectures = {"llama"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::llama
