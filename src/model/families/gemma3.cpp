// Gemma 3: norms before and after each branch, QK norms, GELU and a scaled embedding. Five layers of every
// six have a sliding window, and a RoPE of their own. EmbeddingGemma is the same as an encoder.

#include <cmath>

#include "model/family.h"

namespace octavo::model::gemma3 {
namespace {

constexpr int kFullAttentionPeriod = 6;
constexpr int kLayersOf27B = 62;

// The windows must be set already.
Description finish(Description model, const Rope& window_rope, bool is_encoder) {
  model.spec.embedding_scale = std::sqrt(static_cast<float>(model.spec.hidden_size));
  for (LayerSpec& layer : model.spec.layers) {
    layer.norms = Norms::before_and_after_branches;
    layer.attention().qk_norm = true;
    if (layer.attention().window > 0) layer.attention().rope = window_rope;
    layer.attention().sees_ahead = is_encoder ? SeesAhead::always : SeesAhead::within_picture;
    // An encoder's files give the width of the window's two sides together.
    if (int& window = layer.attention().window; is_encoder && window > 0) window = window / 2 + 1;
    std::get<Mlp>(layer.mlp).activation = Activation::gelu;
  }
  return model;
}

void refuse_other_variants(const Config& config) {
  if (config.string("hidden_activation").value_or("gelu_pytorch_tanh") != "gelu_pytorch_tanh")
    config.refuse("hidden_activation", "gelu_pytorch_tanh");
  for (const char* cap : {"final_logit_softcapping", "attn_logit_softcapping"}) {
    if (config.has(cap)) config.refuse(cap, "null");
  }
}

Description from_config(const Config& given) {
  const Config config = given.text_model().with_defaults({{"vocab_size", 262208},
                                                          {"num_attention_heads", 8},
                                                          {"num_key_value_heads", 4},
                                                          {"head_dim", 256},
                                                          {"max_position_embeddings", 131072},
                                                          {"tie_word_embeddings", true}});
  refuse_other_variants(config);

  // Newer configs give RoPE's settings by the type of layer.
  const formats::Fields full = config.object("rope_parameters").object("full_attention");
  const formats::Fields sliding = config.object("rope_parameters").object("sliding_attention");
  const formats::Fields older = config.object("rope_scaling");
  const double theta = full.number("rope_theta").value_or(config.number("rope_theta").value_or(1e6));
  const double window_theta = config.number("rope_local_base_freq").value_or(kUsualRopeTheta);
  Description model = describe_decoder(config, read_rope(config, older.empty() ? full : older, theta));

  const int period = config.size_or("sliding_window_pattern", kFullAttentionPeriod);
  set_windows(config, model.spec, [&](int layer) { return (layer + 1) % period != 0; });

  TensorLayout& tensors = model.tensors;
  tensors.names[Role::after_mixer_norm] = "post_attention_layernorm";
  tensors.names[Role::mlp_norm] = "pre_feedforward_layernorm";
  tensors.names[Role::after_mlp_norm] = "post_feedforward_layernorm";
  tensors.norms_lack_one = true;
  tensors.head_size_for_scores = config.number("query_pre_attn_scalar").value_or(256);
  if (tensors.head_size_for_scores <= 0) config.refuse("query_pre_attn_scalar", "above 0");
  return finish(std::move(model), make_rope(read_rope(config, sliding, window_theta), config.source()),
                config.boolean("use_bidirectional_attention") == true);
}

// Ollama's files leave out what all the published models share. Those that have a tower stretch their RoPE.
RopeSettings read_full_attention_rope(const GgufMetadata& gguf) {
  RopeSettings rope = read_rope(gguf);
  if (!gguf.number("rope.freq_base")) rope.theta = gguf.number("rope.global.freq_base").value_or(1e6);
  if (gguf.integer("vision.block_count") > 0 && rope.kind == "default") {
    rope.kind = "linear";
    rope.factor = 8;
  }
  return rope;
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf, read_full_attention_rope(gguf));
  ModelSpec& spec = model.spec;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (!gguf.slides(layer, kFullAttentionPeriod)) spec.layers[layer].attention().window = 0;
  }

  // GGUF has no key for the scale of the scores, which differs from the usual one only in the 27B model.
  if (spec.layer_count() == kLayersOf27B)
    model.tensors.head_size_for_scores = static_cast<double>(spec.hidden_size) / spec.attention(0).heads;

  const Rope window_rope = read_window_rope(gguf, spec.attention(0).head_size);
  return finish(std::move(model), window_rope,
                gguf.architecture() == "gemma-embedding" || gguf.integer("pooling_type").value_or(0) > 0);
}

}  // namespace

Family family() {
  return {.name = "gemma3",
          .model_types = {"gemma3", "gemma3_text"},
          .gguf_architectures = {"gemma3", "gemma-embedding"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::gemma3
