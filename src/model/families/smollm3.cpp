// SmolLM3: Llama without RoPE in every fourth layer.

#include "model/family.h"

namespace octavo::model::smollm3 {
namespace {

constexpr int kNoRopePeriod = 4;

void remove_rope_periodically(ModelSpec& spec, int period) {
  for (int layer = period - 1; layer < spec.layer_count(); layer += period)
    spec.layers[layer].attention().rope = {};
}

Description from_config(const Config& config) {
  Description model = describe_decoder(config.with_defaults(
      {{"max_position_embeddings", 32768}, {"rope_theta", 2e6}, {"tie_word_embeddings", true}}));
  set_upper_windows(config, model.spec);

  const formats::Json& has_rope = config["no_rope_layers"];  // Despite the name, 1 marks a layer with RoPE.
  if (has_rope.is_null()) {
    remove_rope_periodically(model.spec, config.size_or("no_rope_layer_interval", kNoRopePeriod));
    return model;
  }
  if (!has_rope.is_array() || has_rope.size() < model.spec.layers.size())
    config.refuse("no_rope_layers", "a list with an entry for each layer");
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    if (has_rope[layer] == 0) model.spec.layers[layer].attention().rope = {};
  }
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf);
  remove_rope_periodically(model.spec, kNoRopePeriod);
  model.tensors.interleaved_rope = true;
  return model;
}

}  // namespace

Family family() {
  return {.name = "smollm3",
          .model_types = {"smollm3"},
          .gguf_architectures = {"smollm3"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::smollm3
