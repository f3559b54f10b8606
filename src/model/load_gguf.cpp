#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "formats/gguf.h"
#include "model/loading.h"
#include "model/rope.h"

namespace octavo::model {
namespace {

using formats::GgufFile;

constexpr TensorNames kGgufNames{
    .embedding = "token_embd",
    .final_norm = "output_norm",
    .head = "output",
    .layer_prefix = "blk.",
    .attention_norm = "attn_norm",
    .mlp_norm = "ffn_norm",
    .q_norm = "attn_q_norm",
    .k_norm = "attn_k_norm",
    .q = "attn_q",
    .k = "attn_k",
    .v = "attn_v",
    .o = "attn_output",
    .gate = "ffn_gate",
    .up = "ffn_up",
    .down = "ffn_down",
    .after_attention_norm = "post_attention_norm",
    .after_mlp_norm = "post_ffw_norm",
    .qkv = "attn_qkv",
    .gate_up = "ffn_up",
    .router = "ffn_gate_inp",
};

std::string_view architecture(const Family& family) {
  return family.gguf_name.empty() ? family.name : family.gguf_name;
}

RopeSettings read_gguf_rope(const GgufFile& file, std::string_view family, int context) {
  const auto key = [&](std::string_view name) { return fmt::format("{}.rope.{}", family, name); };
  RopeSettings rope;
  rope.theta = file.number(key("freq_base")).value_or(rope.theta);
  rope.factor = file.number(key("scaling.factor")).value_or(file.number(key("scale_linear")).value_or(0));
  rope.kind = file.string(key("scaling.type")).value_or(rope.factor == 0 ? "none" : "linear");
  if (rope.kind == "none" || rope.kind == "longrope") rope.kind = "default";
  if (rope.factor == 0) rope.factor = 1;
  rope.original_context = file.number(key("scaling.original_context_length")).value_or(context);
  rope.beta_fast = file.number(key("scaling.yarn_beta_fast")).value_or(rope.beta_fast);
  rope.beta_slow = file.number(key("scaling.yarn_beta_slow")).value_or(rope.beta_slow);
  rope.magnitude = file.number(key("scaling.yarn_attn_factor"));
  return rope;
}

ModelSpec read_gguf_spec(const GgufFile& file, const Family& family) {
  const std::string source = file.path().string();
  const auto key = [&](std::string_view name) { return fmt::format("{}.{}", architecture(family), name); };
  const auto size = [&](std::string_view name, std::optional<std::int64_t> otherwise = {},
                        int most = 1 << 24) {
    const std::optional<std::int64_t> value = file.integer(key(name));
    return checked_size(value ? value : otherwise, source, key(name), most);
  };
  if (file.integer(key("expert_count")).value_or(0) > 0 && !family.has_experts) {
    fail(ErrorKind::bad_file,
         "{} is a mixture of experts, and only Qwen3's is supported; use that or a dense model", source);
  }
  ModelSpec spec{std::string(family.name)};
  const auto embedding = file.tensor("token_embd.weight");
  if (!embedding || embedding->shape.empty()) {
    fail(ErrorKind::bad_file, "{} lacks tensor token_embd.weight; it holds no whole model", source);
  }
  spec.vocabulary_size = checked_size(embedding->shape[0], source, "the vocabulary's size");
  spec.hidden_size = size("embedding_length");
  spec.mlp_size = size("feed_forward_length");
  spec.layers = size("block_count", {}, kMaxLayers);
  spec.heads = size("attention.head_count", {}, kMaxHeads);
  spec.kv_heads = size("attention.head_count_kv", spec.heads, kMaxHeads);
  spec.head_size = size("attention.key_length", spec.hidden_size / spec.heads, 4096);
  const int turning = size("rope.dimension_count", spec.head_size, spec.head_size);
  if (turning != spec.head_size && (!family.joins_projections || turning % 2 != 0)) {
    fail(ErrorKind::bad_file, "{} rotates only a part of each head, which is not supported", source);
  }
  spec.context = size("context_length", {}, kMaxContext);
  spec.norm_epsilon = static_cast<float>(file.number(key("attention.layer_norm_rms_epsilon")).value_or(1e-6));
  spec.rope = make_rope(read_gguf_rope(file, architecture(family), spec.context), turning, source);
  if (family.skips_rope) leave_out_rope(spec, [](int layer) { return (layer + 1) % kNoRopePeriod != 0; });
  if (family.has_experts) {
    spec.experts = {size("expert_count", {}, kMaxExperts)};
    spec.experts.chosen = size("expert_used_count", {}, spec.experts.count);
    spec.experts.mlp_size = size("expert_feed_forward_length", {}, 1 << 20);
    spec.experts.normalises = file.boolean(key("expert_weights_norm")).value_or(true);
  }
  const bool slides = file.integer(key("attention.sliding_window")).value_or(0) != 0;
  spec.windows.assign(spec.layers, slides ? size("attention.sliding_window", {}, kMaxContext) : 0);
  if (family.windows == Family::Windows::interleaved) {
    const int period = size("attention.sliding_window_pattern", kWindowPeriod);
    for (int layer = period - 1; layer < spec.layers; layer += period) spec.windows[layer] = 0;
    const double theta = file.number(key("rope.freq_base_swa")).value_or(kWindowTheta);
    set_window_rope(spec, make_rope({.theta = theta}, spec.head_size, source));
  }
  if (file.number(key("final_logit_softcapping")).value_or(0) != 0)
    fail(ErrorKind::bad_file, "{} caps its logits, which is not supported", source);
  apply_family(family, spec);
  return spec;
}

Sampling read_gguf_sampling(const GgufFile& file) {
  Sampling sampling;
  sampling.temperature = file.number("general.sampling.temp");
  if (const auto top_k = file.integer("general.sampling.top_k")) {
    sampling.top_k = static_cast<int>(std::clamp<std::int64_t>(*top_k, 0, std::numeric_limits<int>::max()));
  }
  sampling.top_p = file.number("general.sampling.top_p");
  sampling.min_p = file.number("general.sampling.min_p");
  sampling.repetition_penalty = file.number("general.sampling.penalty_repeat");
  return sampling;
}

}  // namespace

Model load_gguf(const std::filesystem::path& path) {
  const auto file = std::make_shared<const GgufFile>(path);
  const Family& family = find_family(file->string("general.architecture").value_or(""), path.string());
  Model model{read_gguf_spec(*file, family), {read_gguf_sampling(*file)}};
  model.pooling =
      gguf_pooling(file->integer(fmt::format("{}.pooling_type", architecture(family))).value_or(0));
  model.storage = file;
  model.evict = [file](std::span<const std::byte> range) { file->evict(range); };
  model.files = file->parts();
  model.tied = true;  // unless the file has a head of its own

  WeightReader reader([&](std::string_view name) { return file->tensor(name); }, kGgufNames, path.string());
  reader.read(model, family, family.gguf_permutes_qk);
  // GGUF has no key for the scale of Gemma 3's scores, which differs in the 27B model alone.
  if (const ModelSpec& spec = model.spec; family.name == "gemma3" && spec.layers == 62)
    divide_scores_by_root_of(static_cast<double>(spec.hidden_size) / spec.heads, model);
  // GGUF has no keys for llama3 scaling. It stores what each frequency is divided by.
  const int pairs = static_cast<int>(model.spec.rope.frequencies.size());
  if (file->tensor("rope_freqs.weight")) {
    const std::vector<float> divisors = reader.vector("rope_freqs.weight", pairs);
    for (std::size_t i = 0; i < divisors.size(); ++i) model.spec.rope.frequencies[i] /= divisors[i];
    model.spec.rope.kind = "llama3";
  }
  if (file->tensor("rope_factors_long.weight")) {
    RopeSettings rope = read_gguf_rope(*file, architecture(family), model.spec.context);
    rope.magnitude =
        file->number(fmt::format("{}.rope.scaling.attn_factor", architecture(family))).value_or(1);
    rope.divisors = reader.vector("rope_factors_long.weight", pairs);
    set_long_rope(model.spec, rope, reader.vector("rope_factors_short.weight", pairs), 2 * pairs,
                  path.string());
  }
  reader.refuse_unread(file->tensor_names());
  return model;
}

}  // namespace octavo::model
