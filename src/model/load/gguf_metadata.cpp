#include "model/load/gguf_metadata.h"

#include "base/fail.h"

namespace octavo::model {
namespace {

constexpr double kGgufNormEpsilon = 1e-6;

TensorLayout gguf_tensors() {
  return {.names = {{Role::embedding, "token_embd"},
                    {Role::mixer_norm, "attn_norm"},
                    {Role::q, "attn_q"},
                    {Role::k, "attn_k"},
                    {Role::v, "attn_v"},
                    {Role::o, "attn_output"},
                    {Role::q_norm, "attn_q_norm"},
                    {Role::k_norm, "attn_k_norm"},
                    {Role::after_mixer_norm, "post_attention_norm"},
                    {Role::mlp_norm, "ffn_norm"},
                    {Role::gate, "ffn_gate"},
                    {Role::up, "ffn_up"},
                    {Role::down, "ffn_down"},
                    {Role::router, "ffn_gate_inp"},
                    {Role::after_mlp_norm, "post_ffw_norm"},
                    {Role::final_norm, "output_norm"},
                    {Role::lm_head, "output"},
                    {Role::choice_bias, "exp_probs_b.bias"},
                    {Role::recurrent_output, "ssm_out"},
                    {Role::recurrent_norm, "ssm_norm.weight"},
                    {Role::convolution, "ssm_conv1d.weight"},
                    {Role::convolution_bias, "ssm_conv1d.bias"},
                    {Role::decay_rate, "ssm_a"},
                    {Role::decay_bias, "ssm_dt.bias"},
                    {Role::skip, "ssm_d"}},
          .stacked_expert_names = {{Role::gate, "ffn_gate_exps.weight"},
                                   {Role::up, "ffn_up_exps.weight"},
                                   {Role::down, "ffn_down_exps.weight"}},
          .shared_expert_names = {{Role::gate, "ffn_gate_shexp"},
                                  {Role::up, "ffn_up_shexp"},
                                  {Role::down, "ffn_down_shexp"}},
          .tied = true};
}

Attention read_heads(const GgufMetadata& gguf) {
  const int heads = gguf.size("attention.head_count", kMaxHeads);
  const int hidden_size = gguf.size("embedding_length");
  return {.heads = heads,
          .kv_heads = checked_size(gguf.largest("attention.head_count_kv").value_or(heads), gguf.source(),
                                   "attention.head_count_kv", kMaxHeads),
          .head_size = gguf.size_or("attention.key_length", hidden_size / heads, kMaxStatedHeadSize)};
}

[[noreturn]] void refuse_partial_rope(const GgufMetadata& gguf) {
  fail(ErrorKind::bad_file, "{} rotates only a part of each head, which is not supported", gguf.source());
}

}  // namespace

std::string GgufMetadata::whole_key(std::string_view key) const {
  return fmt::format("{}.{}", architecture_, key);
}

std::optional<std::int64_t> GgufMetadata::largest(std::string_view key) const {
  if (!file_.is_array(whole_key(key))) return integer(key);
  const std::vector<std::int64_t> values = file_.integers(whole_key(key));
  return values.empty() ? 0 : std::ranges::max(values);
}

int GgufMetadata::size(std::string_view key, int most) const {
  return checked_size(integer(key), source(), whole_key(key), most);
}

int GgufMetadata::size_or(std::string_view key, std::int64_t otherwise, int most) const {
  return checked_size(integer(key).value_or(otherwise), source(), whole_key(key), most);
}

int GgufMetadata::size_of_layer(std::string_view key, int layer, int most) const {
  if (!file_.is_array(whole_key(key))) return size(key, most);
  const std::vector<std::int64_t> values = file_.integers(whole_key(key));
  return checked_size(layer < std::ssize(values) ? std::optional(values[layer]) : std::nullopt, source(),
                      fmt::format("{} of layer {}", whole_key(key), layer), most);
}

float GgufMetadata::factor_or(std::string_view key, double otherwise) const {
  return checked_factor(number(key).value_or(otherwise), source(), whole_key(key));
}

bool GgufMetadata::slides(int layer, int period) const {
  constexpr std::string_view kKey = "attention.sliding_window_pattern";
  if (!file_.is_array(whole_key(kKey))) return (layer + 1) % size_or(kKey, period) != 0;
  const std::vector<bool> pattern = file_.booleans(whole_key(kKey));
  if (layer >= std::ssize(pattern))
    fail(ErrorKind::bad_file, "{}: {} lacks layer {}", source(), whole_key(kKey), layer);
  return pattern[layer];
}

bool GgufMetadata::has_tensor(int layer, std::string_view name) const {
  return tensors_.contains(fmt::format("blk.{}.{}", layer, name));
}

bool GgufMetadata::any_layer_has(std::string_view name) const {
  for (int layer = size("block_count", kMaxLayers) - 1; layer >= 0; --layer) {
    if (has_tensor(layer, name)) return true;
  }
  return false;
}

int GgufMetadata::vocabulary_size() const {
  const auto embedding = file_.tensor("token_embd.weight");
  if (!embedding || embedding->shape.empty())
    fail(ErrorKind::bad_file, "{} lacks tensor token_embd.weight; it holds no whole model", source());
  return checked_size(embedding->shape[0], source(), "the vocabulary's size");
}

Description describe_decoder(const GgufMetadata& gguf) { return describe_decoder(gguf, read_rope(gguf)); }

Description describe_decoder(const GgufMetadata& gguf, const RopeSettings& rope) {
  const double epsilon = gguf.number("attention.layer_norm_rms_epsilon").value_or(kGgufNormEpsilon);
  const bool has_only_experts =
      gguf.largest("feed_forward_length").value_or(0) == 0 && gguf.integer("expert_count") > 0;
  const std::string_view mlp_key = has_only_experts ? "expert_feed_forward_length" : "feed_forward_length";
  ModelSpec spec{.vocabulary_size = gguf.vocabulary_size(),
                 .hidden_size = gguf.size("embedding_length"),
                 .stated_mlp_size = checked_size(gguf.largest(mlp_key), gguf.source(), mlp_key),
                 .context = rope.context,
                 .norm_epsilon = static_cast<float>(epsilon)};
  Attention attention = read_heads(gguf);
  attention.rope = make_rope(rope, gguf.source());
  if (gguf.integer("attention.sliding_window").value_or(0) != 0)
    attention.window = gguf.size("attention.sliding_window", kMaxContext);
  spec.layers.assign(gguf.size("block_count", kMaxLayers),
                     {.mixer = attention, .mlp = Mlp{spec.stated_mlp_size}});
  TensorLayout tensors = gguf_tensors();
  // The last blocks may be those of an MTP head. In an assistant's file, all count as such.
  for (auto left = gguf.integer("nextn_predict_layers").value_or(0); left > 0 && left < spec.layer_count();
       --left) {
    spec.layers.pop_back();
    tensors.unused_prefixes.push_back(fmt::format("blk.{}.", spec.layer_count()));
  }
  if (gguf.any_layer_has("ffn_gate_up_exps.weight"))
    tensors.stacked_expert_names[Role::gate] = tensors.stacked_expert_names[Role::up] =
        "ffn_gate_up_exps.weight";
  return {std::move(spec), std::move(tensors)};
}

RopeSettings read_rope(const GgufMetadata& gguf) {
  RopeSettings rope = read_partial_rope(gguf);
  if (rope.rotated_size != read_heads(gguf).head_size) refuse_partial_rope(gguf);
  return rope;
}

RopeSettings read_partial_rope(const GgufMetadata& gguf) {
  RopeSettings rope;
  const int head_size = read_heads(gguf).head_size;
  rope.rotated_size = gguf.size_or("rope.dimension_count", head_size, head_size);
  if (rope.rotated_size != head_size && rope.rotated_size % 2 != 0) refuse_partial_rope(gguf);
  rope.theta = gguf.number("rope.freq_base").value_or(rope.theta);
  rope.context = gguf.size("context_length", kMaxContext);
  rope.original_context = gguf.number("rope.scaling.original_context_length").value_or(rope.context);

  const double factor =
      gguf.number("rope.scaling.factor").value_or(gguf.number("rope.scale_linear").value_or(0));
  if (factor != 0) rope.factor = factor;
  rope.kind = gguf.string("rope.scaling.type").value_or(factor == 0 ? "none" : "linear");
  if (rope.kind == "none" || rope.kind == "longrope") rope.kind = "default";  // Its tensors mark LongRoPE.
  rope.beta_fast = gguf.number("rope.scaling.yarn_beta_fast").value_or(rope.beta_fast);
  rope.beta_slow = gguf.number("rope.scaling.yarn_beta_slow").value_or(rope.beta_slow);
  rope.magnitude = gguf.number("rope.scaling.yarn_attn_factor");

  TensorReader& tensors = gguf.tensors();
  const int pairs = rope.rotated_size / 2;
  if (tensors.contains("rope_freqs.weight"))
    rope.llama3_divisors = tensors.vector("rope_freqs.weight", pairs);
  if (tensors.contains("rope_factors_long.weight")) {
    rope.kind = "longrope";
    rope.magnitude = gguf.number("rope.scaling.attn_factor").value_or(1);
    rope.long_divisors = tensors.vector("rope_factors_long.weight", pairs);
    rope.short_divisors = tensors.vector("rope_factors_short.weight", pairs);
  }
  return rope;
}

Rope read_window_rope(const GgufMetadata& gguf, int head_size) {
  return make_rope(
      {.theta = gguf.number("rope.freq_base_swa").value_or(kUsualRopeTheta), .rotated_size = head_size},
      gguf.source());
}

}  // namespace octavo::model
