#include "model/folder_spec.h"

#include "base/fail.h"
#include "model/rope.h"

namespace octavo::model {
namespace {

using formats::Fields;
using formats::Json;

RopeSettings read_rope_settings(const Fields& config, const Fields& rope, double theta, int context) {
  RopeSettings settings;
  settings.kind = rope.string("rope_type").value_or(rope.string("type").value_or("default"));
  if (settings.kind == "su") settings.kind = "longrope";  // its first name
  settings.theta = rope.number("rope_theta").value_or(theta);
  settings.original_context =
      config.number("original_max_position_embeddings")
          .value_or(rope.number("original_max_position_embeddings").value_or(context));
  if (!rope.has("factor") && (settings.kind == "linear" || settings.kind == "llama3")) {
    rope.refuse("factor", "a number");
  }
  settings.factor = rope.number("factor").value_or(context / settings.original_context);
  settings.low_frequency_factor = rope.number("low_freq_factor").value_or(settings.low_frequency_factor);
  settings.high_frequency_factor = rope.number("high_freq_factor").value_or(settings.high_frequency_factor);
  settings.beta_fast = rope.number("beta_fast").value_or(settings.beta_fast);
  settings.beta_slow = rope.number("beta_slow").value_or(settings.beta_slow);
  settings.truncate = rope.boolean("truncate").value_or(true);
  settings.magnitude = rope.number("attention_factor");
  const double mscale = rope.number("mscale").value_or(0);
  const double mscale_all = rope.number("mscale_all_dim").value_or(0);
  if (!settings.magnitude && mscale != 0 && mscale_all != 0) {
    settings.magnitude =
        yarn_magnitude(settings.factor, mscale) / yarn_magnitude(settings.factor, mscale_all);
  }
  return settings;
}

std::vector<float> read_factors(const Fields& rope, std::string_view key) {
  std::vector<float> factors;
  for (const Json& factor : rope[key]) {
    if (!factor.is_number()) rope.refuse(key, "a list of numbers");
    factors.push_back(factor);
  }
  return factors;
}

// Of the families here, transformers heeds the factor only in Phi.
int turning_size(const Fields& config, const Fields& rope, const Family& family, int head_size) {
  const double share =
      rope.number("partial_rotary_factor").value_or(config.number("partial_rotary_factor").value_or(1));
  if (share != 1 && !family.joins_projections) config.refuse("partial_rotary_factor", "1");
  if (!(share > 0 && share <= 1) || static_cast<int>(head_size * share) % 2 != 0)
    config.refuse("partial_rotary_factor", "at most 1, and leave an even number of elements");
  return static_cast<int>(head_size * share);
}

void read_layers_without_rope(const Fields& config, ModelSpec& spec) {
  const Json& turns = config["no_rope_layers"];  // despite its name, 1 is for a layer that has RoPE
  if (!turns.is_null() && (!turns.is_array() || std::ssize(turns) < spec.layers))
    config.refuse("no_rope_layers", "a list with an entry for each layer");
  const int period = checked_size(config.integer("no_rope_layer_interval").value_or(kNoRopePeriod),
                                  config.source(), "no_rope_layer_interval");
  leave_out_rope(spec,
                 [&](int layer) { return turns.is_null() ? (layer + 1) % period != 0 : turns[layer] != 0; });
}

Experts read_experts(const Fields& config, int layers) {
  const auto size = [&](const char* key, std::int64_t otherwise, int most) {
    return checked_size(config.integer(key).value_or(otherwise), config.source(), key, most);
  };
  Experts experts{size("num_experts", config.integer("num_local_experts").value_or(128), kMaxExperts)};
  experts.chosen = size("num_experts_per_tok", 8, experts.count);
  experts.mlp_size = size("moe_intermediate_size", 768, 1 << 20);
  experts.normalises = config.boolean("norm_topk_prob").value_or(false);
  const Json& plain = config["mlp_only_layers"];
  for (int layer = 0; layer < layers; ++layer) {
    if ((layer + 1) % size("decoder_sparse_step", 1, kMaxLayers) != 0 ||
        std::count(plain.begin(), plain.end(), layer) > 0)
      experts.plain_layers.push_back(layer);
  }
  return experts;
}

void read_rope(const Fields& config, const Family& family, ModelSpec& spec) {
  const bool has_two = family.windows == Family::Windows::interleaved;
  const Fields legacy = config.object("rope_scaling");
  const Fields all = config.object("rope_parameters");
  const Fields own = has_two ? all.object("full_attention") : all;
  double theta = config.number("rope_theta").value_or(family.default_theta);
  if (has_two) theta = own.number("rope_theta").value_or(theta);
  const Fields& given = legacy.empty() ? own : legacy;
  RopeSettings rope = read_rope_settings(config, given, theta, spec.context);
  const int turning = turning_size(config, given, family, spec.head_size);
  if (rope.kind == "longrope" || (family.joins_projections && rope.kind == "yarn")) {
    rope.divisors = read_factors(given, "long_factor");
    set_long_rope(spec, rope, read_factors(given, "short_factor"), turning, config.source());
  } else {
    spec.rope = make_rope(rope, turning, config.source());
  }
  if (family.skips_rope) read_layers_without_rope(config, spec);
  if (has_two) {
    theta = config.number("rope_local_base_freq").value_or(kWindowTheta);
    set_window_rope(
        spec, make_rope(read_rope_settings(config, all.object("sliding_attention"), theta, spec.context),
                        spec.head_size, config.source()));
  }
  // Qwen's instructions for long contexts add YaRN and leave max_position_embeddings alone.
  if (const double stretched = rope.original_context * rope.factor;
      rope.kind == "yarn" && stretched <= kMaxContext) {
    spec.context = static_cast<int>(std::max<double>(spec.context, stretched));
  }
}

void refuse_other_variants(const Fields& config, const Family& family) {
  const bool is_gelu = family.activation == Activation::gelu;
  const char* key = is_gelu ? "hidden_activation" : "hidden_act";
  const std::string usual = is_gelu ? "gelu_pytorch_tanh" : "silu";
  if (const std::string given = config.string(key).value_or(usual);
      given != usual && (is_gelu || given != "swish"))
    config.refuse(key, usual);
  for (const char* cap : {"final_logit_softcapping", "attn_logit_softcapping"}) {
    if (is_gelu && config.has(cap)) config.refuse(cap, "null");
  }
  if (is_gelu && config.boolean("use_bidirectional_attention") == true)
    config.refuse("use_bidirectional_attention", "false");
  if (config.has("quantization_config")) {
    fail(ErrorKind::bad_file,
         "{} describes quantised safetensors, which are not supported; use the original model, or its GGUF",
         config.source());
  }
}

std::vector<int> read_windows(const Json& json, const Fields& config, const Family& family, int layers) {
  std::vector<int> windows(layers, 0);
  const bool upper = family.windows == Family::Windows::upper_layers;
  const bool used =
      upper ? config.boolean("use_sliding_window").value_or(false) : family.windows != Family::Windows::none;
  // An absent size has a default, while null turns the window off.
  if (!used || (json.contains("sliding_window") && !config.has("sliding_window"))) return windows;
  if (family.windows == Family::Windows::if_given && !config.has("sliding_window")) return windows;
  const int size = checked_size(config.integer("sliding_window").value_or(4096), config.source(),
                                "sliding_window", kMaxContext);

  const Json& types = config["layer_types"];
  if (!types.is_null() && (!types.is_array() || std::ssize(types) != layers)) {
    config.refuse("layer_types", "a list with an entry for each layer");
  }
  const std::int64_t first =
      upper && !family.has_experts ? config.integer("max_window_layers").value_or(28) : 0;
  const int period = family.windows != Family::Windows::interleaved
                         ? layers + 1
                         : checked_size(config.integer("sliding_window_pattern").value_or(kWindowPeriod),
                                        config.source(), "sliding_window_pattern");
  for (int layer = 0; layer < layers; ++layer) {
    const bool slides =
        types.is_null() ? layer >= first && (layer + 1) % period != 0 : types[layer] == "sliding_attention";
    if (!slides && !types.is_null() && types[layer] != "full_attention") {
      config.refuse("layer_types", "a list of full_attention and sliding_attention");
    }
    if (slides) windows[layer] = size;
  }
  return windows;
}

}  // namespace

ModelSpec read_folder_spec(const Json& json, const Fields& config, const Family& family) {
  const auto size = [&](std::string_view key, std::optional<std::int64_t> otherwise = {},
                        int most = 1 << 24) {
    return checked_size(config.has(key) ? config.integer(key) : otherwise, config.source(), key, most);
  };
  refuse_other_variants(config, family);
  ModelSpec spec{std::string(family.name)};
  spec.vocabulary_size = size("vocab_size");
  spec.hidden_size = size("hidden_size");
  spec.mlp_size = size("intermediate_size");
  spec.layers = size("num_hidden_layers", {}, kMaxLayers);
  spec.heads = size("num_attention_heads", {}, kMaxHeads);
  spec.kv_heads = size("num_key_value_heads", spec.heads, kMaxHeads);
  spec.head_size =
      size("head_dim",
           family.default_head_size > 0 ? family.default_head_size : spec.hidden_size / spec.heads, 4096);
  spec.context = size("max_position_embeddings", family.default_context, kMaxContext);
  spec.norm_epsilon =
      static_cast<float>(config.number("rms_norm_eps").value_or(family.joins_projections ? 1e-5 : 1e-6));
  spec.windows = read_windows(json, config, family, spec.layers);
  read_rope(config, family, spec);
  if (family.has_experts) spec.experts = read_experts(config, spec.layers);
  apply_family(family, spec);
  return spec;
}

}  // namespace octavo::model
