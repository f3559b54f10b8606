// Ministral 3: Llama with YaRN, and with queries that are scaled by their position. The published models are
// the text model of a Mistral 3, which also reads pictures.

#include "base/fail.h"
#include "model/family.h"

namespace octavo::model::ministral3 {
namespace {

void scale_queries(ModelSpec& spec, double beta, int period) {
  for (LayerSpec& layer : spec.layers)
    layer.attention().query_scale = QueryScale{.beta = static_cast<float>(beta), .period = period};
}

Description from_config(const Config& given) {
  const Config text = given.text_model();
  if (text.string("model_type") != "ministral3") text.refuse("model_type", "ministral3 in text_config");
  if (text.boolean("is_causal") == false) text.refuse("is_causal", "true");
  const formats::Json usual_rope{{"rope_type", "yarn"},
                                 {"rope_theta", 1e6},
                                 {"factor", 16},
                                 {"original_max_position_embeddings", 16384},
                                 {"mscale", 1},
                                 {"mscale_all_dim", 1},
                                 {"llama_4_scaling_beta", 0.1}};
  const Config config = text.with_defaults({{"num_key_value_heads", 8},
                                            {"head_dim", 128},
                                            {"max_position_embeddings", 262144},
                                            {"rms_norm_eps", 1e-5},
                                            {"rope_parameters", usual_rope}});
  Description model = describe_decoder(config);
  if (given.string("model_type") == "mistral3")
    model.tensors.tied = given.boolean("tie_word_embeddings").value_or(true);
  if (config.has("sliding_window")) set_windows(config, model.spec);

  const formats::Fields rope = rope_parameters(config);
  if (const auto beta = rope.number("llama_4_scaling_beta")) {
    const char* key = "original_max_position_embeddings";
    scale_queries(model.spec, *beta, checked_size(rope.integer(key), config.source(), key, kMaxContext));
  }
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  if (gguf.boolean("attention.causal") == false)
    fail(ErrorKind::bad_file, "{} is an encoder, which is not supported; use a causal model", gguf.source());
  RopeSettings rope = read_rope(gguf);
  rope.truncate = gguf.boolean("rope.scaling.yarn_truncate").value_or(true);
  // The file gives mscale_all_dim under this name, and takes mscale to be 1.
  if (const auto mscale_all_dim = gguf.number("rope.scaling.yarn_log_multiplier");
      mscale_all_dim && !rope.magnitude)
    rope.magnitude = yarn_magnitude(rope.factor, 1, *mscale_all_dim);
  Description model = describe_decoder(gguf, rope);
  model.tensors.interleaved_rope = true;
  if (const auto beta = gguf.number("attention.temperature_scale"))
    scale_queries(model.spec, *beta, gguf.size("rope.scaling.original_context_length", kMaxContext));
  return model;
}

}  // namespace

Family family() {
  return {.name = "ministral3",
          .model_types = {"ministral3", "mistral3"},
          .gguf_architectures = {"mistral3"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::ministral3
