// LFM3: LFM2 with a norm after each branch, a gate on each attention head, and a sliding window in half of
// the layers with attention. The others rotate only half of their pairs.

#include "model/families/lfm2.h"

namespace octavo::model::lfm3 {
namespace {

constexpr double kFullRopeTheta = 1e6, kFullRopeShare = 0.5;

Description finish(Description model, bool has_norms_after, bool has_gates) {
  for (LayerSpec& layer : model.spec.layers) {
    if (has_norms_after) layer.norms = Norms::before_and_after_branches;
    if (has_gates && layer.has_attention()) layer.attention().output_gate = OutputGate::by_head;
  }
  model.tensors.rope_spans_head = true;
  return model;
}

Description from_config(const Config& given) {
  const Config text = given.text_model();
  const Config config = text.with_defaults({{"rms_norm_eps", text.number("norm_eps").value_or(1e-5)},
                                            {"head_dim", 128},
                                            {"max_position_embeddings", 128000},
                                            {"conv_L_cache", 7},
                                            {"sliding_window", 256},
                                            {"tie_word_embeddings", true}});
  Description model = describe_decoder(config, RopeSettings());
  ModelSpec& spec = model.spec;
  std::vector<std::string> types =
      config.layer_types(spec.layer_count(), {"conv", "full_attention", "sliding_attention"});
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (layer == std::ssize(types))
      types.emplace_back(layer % 4 == 2                ? "full_attention"
                         : layer % 4 == 0 && layer > 0 ? "sliding_attention"
                                                       : "conv");
    Attention& attention = spec.layers[layer].attention();
    if (types[layer] == "sliding_attention") attention.window = config.size("sliding_window", kMaxContext);
    attention.rope =
        attention.window > 0
            ? read_rope_of(config, "sliding_attention", attention.head_size, kUsualRopeTheta, 1)
            : read_rope_of(config, "full_attention", attention.head_size, kFullRopeTheta, kFullRopeShare);
  }
  lfm2::set_mixers(config, types, model);
  model.tensors.rename({{Role::output_gate, "self_attn.gate_proj"},
                        {Role::after_mixer_norm, "post_operator_norm"},
                        {Role::after_mlp_norm, "post_ffn_norm"}});
  return finish(std::move(model), config.boolean("use_sandwich_norm").value_or(true),
                config.boolean("use_attention_gate").value_or(true));
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = lfm2::from_gguf(gguf);
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    if (!model.spec.layers[layer].has_attention()) continue;
    Attention& attention = model.spec.layers[layer].attention();
    if (gguf.slides(layer, 1)) {
      attention.rope = read_window_rope(gguf, attention.head_size);
    } else {
      attention.window = 0;
    }
  }
  model.tensors.names[Role::output_gate] = "attn_gate";
  return finish(std::move(model), gguf.has_tensor(0, "post_ffw_norm.weight"),
                gguf.any_layer_has("attn_gate.weight"));
}

}  // namespace

Family family() {
  return {.name = "lfm3",
          .model_types = {"lfm3", "lfm3_vl"},
          .gguf_architectures = {"lfm3"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::lfm3
