// BERT, RoBERTa and XLM-R: encoders with learned positions, layer norms after each residual sum, and GELU.

#include "model/family.h"

namespace octavo::model::bert {
namespace {

constexpr int kMaxPositions = 1 << 16, kMaxTokenTypes = 256;

ModelSpec with_layers(ModelSpec spec, int layers, int heads) {
  const Attention attention{.heads = heads,
                            .kv_heads = heads,
                            .head_size = spec.hidden_size / heads,
                            .sees_ahead = SeesAhead::always};
  spec.layers.assign(
      layers, {Norms::after_residual, attention, Mlp{spec.stated_mlp_size, Activation::plain_erf_gelu}});
  spec.norm_kind = NormKind::layer;
  return spec;
}

Description from_config(const Config& config) {
  if (config.string("hidden_act").value_or("gelu") != "gelu") config.refuse("hidden_act", "gelu");
  if (config.string("position_embedding_type").value_or("absolute") != "absolute")
    config.refuse("position_embedding_type", "absolute");
  if (config.boolean("is_decoder") == true) config.refuse("is_decoder", "false");
  TensorLayout tensors{.names = {{Role::embedding, "embeddings.word_embeddings"},
                                 {Role::position_embedding, "embeddings.position_embeddings"},
                                 {Role::type_embedding, "embeddings.token_type_embeddings"},
                                 {Role::embedding_norm, "embeddings.LayerNorm"},
                                 {Role::q, "attention.self.query"},
                                 {Role::k, "attention.self.key"},
                                 {Role::v, "attention.self.value"},
                                 {Role::o, "attention.output.dense"},
                                 {Role::after_mixer_norm, "attention.output.LayerNorm"},
                                 {Role::up, "intermediate.dense"},
                                 {Role::down, "output.dense"},
                                 {Role::after_mlp_norm, "output.LayerNorm"}},
                       .layers = "encoder.layer"};
  const int positions = config.size("max_position_embeddings", kMaxPositions);
  // RoBERTa's positions start after the padding token's id.
  if (config.string("model_type") != "bert")
    tensors.unused_positions =
        checked_size(std::min<std::int64_t>(config.integer("pad_token_id").value_or(1), positions) + 1,
                     config.source(), "pad_token_id + 1", positions - 1);
  const ModelSpec spec{.vocabulary_size = config.size("vocab_size"),
                       .hidden_size = config.size("hidden_size"),
                       .stated_mlp_size = config.size("intermediate_size"),
                       .context = positions - tensors.unused_positions,
                       .norm_epsilon = config.factor_or("layer_norm_eps", 1e-12),
                       .token_types = config.size_or("type_vocab_size", 2, kMaxTokenTypes)};
  return {with_layers(spec, config.size("num_hidden_layers", kMaxLayers),
                      config.size("num_attention_heads", std::min(spec.hidden_size, kMaxHeads))),
          std::move(tensors)};
}

Description from_gguf(const GgufMetadata& gguf) {
  const std::vector<std::int64_t> types = gguf.tensors().shape_of("token_types.weight");
  const ModelSpec spec{.vocabulary_size = gguf.vocabulary_size(),
                       .hidden_size = gguf.size("embedding_length"),
                       .stated_mlp_size = gguf.size("feed_forward_length"),
                       .context = checked_size(gguf.tensors().shape_of("position_embd.weight")[0],
                                               gguf.source(), "the number of positions", kMaxPositions),
                       .norm_epsilon = gguf.factor_or("attention.layer_norm_epsilon", 1e-12),
                       .token_types = checked_size(types.size() > 1 ? types[0] : 1, gguf.source(),
                                                   "the number of token types", kMaxTokenTypes)};
  return {with_layers(spec, gguf.size("block_count", kMaxLayers),
                      gguf.size("attention.head_count", std::min(spec.hidden_size, kMaxHeads))),
          {.names = {{Role::embedding, "token_embd"},
                     {Role::position_embedding, "position_embd"},
                     {Role::type_embedding, "token_types"},
                     {Role::embedding_norm, "token_embd_norm"},
                     {Role::q, "attn_q"},
                     {Role::k, "attn_k"},
                     {Role::v, "attn_v"},
                     {Role::o, "attn_output"},
                     {Role::after_mixer_norm, "attn_output_norm"},
                     {Role::up, "ffn_up"},
                     {Role::down, "ffn_down"},
                     {Role::after_mlp_norm, "layer_output_norm"}}}};
}

}  // namespace

Family family() {
  return {.name = "bert",
          .model_types = {"bert", "roberta", "xlm-roberta", "camembert"},
          .gguf_architectures = {"bert"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::bert
