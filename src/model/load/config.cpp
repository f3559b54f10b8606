#include "model/load/config.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"

namespace octavo::model {
namespace {

using formats::Fields;
using formats::Json;

constexpr int kDefaultWindow = 4096;
constexpr int kDefaultFirstWindowLayer = 28;
constexpr double kDefaultNormEpsilon = 1e-6;

TensorLayout hugging_face_tensors() {
  return {.names = {{Role::embedding, "embed_tokens"},
                    {Role::mixer_norm, "input_layernorm"},
                    {Role::q, "self_attn.q_proj"},
                    {Role::k, "self_attn.k_proj"},
                    {Role::v, "self_attn.v_proj"},
                    {Role::o, "self_attn.o_proj"},
                    {Role::q_norm, "self_attn.q_norm"},
                    {Role::k_norm, "self_attn.k_norm"},
                    {Role::mlp_norm, "post_attention_layernorm"},
                    {Role::gate, "mlp.gate_proj"},
                    {Role::up, "mlp.up_proj"},
                    {Role::down, "mlp.down_proj"},
                    {Role::router, "mlp.gate"},
                    {Role::final_norm, "norm"},
                    {Role::lm_head, "lm_head"}},
          .expert_names = {{Role::gate, "mlp.experts.{}.gate_proj"},
                           {Role::up, "mlp.experts.{}.up_proj"},
                           {Role::down, "mlp.experts.{}.down_proj"}},
          .stacked_expert_names = {{Role::gate, "mlp.experts.gate_up_proj"},
                                   {Role::up, "mlp.experts.gate_up_proj"},
                                   {Role::down, "mlp.experts.down_proj"}}};
}

void read_quantisation(const Config& quantisation, TensorLayout& tensors) {
  const std::string method = quantisation.string("quant_method").value_or("");
  const bool is_float = method == "compressed-tensors" && quantisation.string("format") == "float-quantized";
  if (method != "fp8" && method != "mxfp4" && !is_float) {
    fail(ErrorKind::bad_file,
         "{} describes quantised safetensors, of which only FP8 and MXFP4 are supported; use the original "
         "model, or its GGUF",
         quantisation.source());
  }
  const Json& block = quantisation["weight_block_size"];
  if (block.is_null()) return;
  if (!block.is_array() || block.size() != 2 || !block[0].is_number_integer() ||
      !block[1].is_number_integer())
    quantisation.refuse("weight_block_size", "two integers");
  for (const int side : {0, 1})
    tensors.fp8_block[side] =
        checked_size(block[side].get<std::int64_t>(), quantisation.source(), "weight_block_size");
}

int read_context(const Config& config) { return config.size("max_position_embeddings", kMaxContext); }

Attention read_heads(const Config& config) {
  const int heads = config.size("num_attention_heads", kMaxHeads);
  return {.heads = heads,
          .kv_heads = config.size_or("num_key_value_heads", heads, kMaxHeads),
          .head_size = config.size_or("head_dim", config.size("hidden_size") / heads, kMaxStatedHeadSize)};
}

double read_rotated_share(const Config& config, const Fields& parameters) {
  return parameters.number("partial_rotary_factor")
      .value_or(config.number("partial_rotary_factor").value_or(1));
}

std::vector<float> read_divisors(const Fields& parameters, std::string_view key) {
  std::vector<float> divisors;
  for (const Json& divisor : parameters[key]) {
    if (!divisor.is_number()) parameters.refuse(key, "a list of numbers");
    divisors.push_back(divisor);
  }
  return divisors;
}

}  // namespace

Config::Config(Json json, std::string source)
    : Config(std::make_shared<const Json>(std::move(json)), std::move(source)) {}

Config::Config(const std::shared_ptr<const Json>& json, std::string source)
    : Fields(*json, std::move(source)), json_(json) {}

Config Config::of_optional_file(const std::filesystem::path& path) {
  return {formats::read_optional_json_file(path), path.string()};
}

Config Config::with_defaults(const Json& defaults) const {
  Json filled = *json_;
  for (const auto& entry : defaults.items()) {
    if (!has(entry.key())) filled[entry.key()] = entry.value();
  }
  return {std::move(filled), source()};
}

Config Config::section(std::string_view key) const {
  return {object(key).empty() ? Json::object() : (*this)[key], source()};
}

Config Config::text_model() const {
  Json merged = *json_;
  merged.update(*section("text_config").json_);
  return {std::move(merged), source()};
}

int Config::size(std::string_view key, int most) const {
  return checked_size(integer(key), source(), key, most);
}

int Config::size_or(std::string_view key, std::int64_t otherwise, int most) const {
  return checked_size(integer(key).value_or(otherwise), source(), key, most);
}

std::vector<std::string> Config::layer_types(int layers, std::initializer_list<std::string_view> allowed,
                                             std::string_view key) const {
  const Json& types = (*this)[key];
  if (types.is_null()) return {};
  if (!types.is_array() || std::ssize(types) != layers) refuse(key, "a list with an entry for each layer");
  for (const Json& type : types) {
    if (!type.is_string() || std::ranges::count(allowed, type.get<std::string>()) == 0)
      refuse(key, fmt::format("a list of {}", fmt::join(allowed, " and ")));
  }
  return types;
}

float Config::factor_or(std::string_view key, double otherwise) const {
  return checked_factor(number(key).value_or(otherwise), source(), key);
}

Description describe_decoder(const Config& config) {
  require_silu(config);
  const double theta = config.number("rope_theta").value_or(kUsualRopeTheta);
  return describe_decoder(config, read_rope(config, rope_parameters(config), theta));
}

Description describe_decoder(const Config& config, const RopeSettings& rope) {
  ModelSpec spec{
      .vocabulary_size = config.size("vocab_size"),
      .hidden_size = config.size("hidden_size"),
      .stated_mlp_size = config.size("intermediate_size"),
      .context = read_context(config),
      .norm_epsilon = static_cast<float>(config.number("rms_norm_eps").value_or(kDefaultNormEpsilon))};
  // Qwen's instructions for long contexts add YaRN and leave max_position_embeddings alone.
  const double stretched = rope.original_context * rope.factor;
  if (rope.kind == "yarn" && stretched <= kMaxContext)
    spec.context = static_cast<int>(std::max<double>(spec.context, stretched));

  Attention attention = read_heads(config);
  attention.rope = make_rope(rope, config.source());
  spec.layers.assign(config.size("num_hidden_layers", kMaxLayers),
                     {.mixer = attention, .mlp = Mlp{spec.stated_mlp_size}});

  TensorLayout tensors = hugging_face_tensors();
  tensors.tied = config.boolean("tie_word_embeddings").value_or(false);
  if (config.has("quantization_config")) read_quantisation(config.section("quantization_config"), tensors);
  return {std::move(spec), std::move(tensors)};
}

void require_silu(const Config& config) {
  const std::string given = config.string("hidden_act").value_or("silu");
  if (given != "silu" && given != "swish") config.refuse("hidden_act", "silu");
}

Fields rope_parameters(const Config& config) {
  return config.object(config.object("rope_scaling").empty() ? "rope_parameters" : "rope_scaling");
}

RopeSettings read_rope(const Config& config, const Fields& parameters, double theta) {
  if (read_rotated_share(config, parameters) != 1) config.refuse("partial_rotary_factor", "1");
  return read_partial_rope(config, parameters, theta);
}

RopeSettings read_partial_rope(const Config& config, const Fields& parameters, double theta) {
  RopeSettings rope;
  rope.kind = parameters.string("rope_type").value_or(parameters.string("type").value_or("default"));
  if (rope.kind == "su") rope.kind = "longrope";  // The first Phi-3 configs call it so.
  rope.theta = parameters.number("rope_theta").value_or(theta);

  const double share = read_rotated_share(config, parameters);
  if (share > 0 && share <= 1) rope.rotated_size = static_cast<int>(read_heads(config).head_size * share);
  if (rope.rotated_size == 0 || (share < 1 && rope.rotated_size % 2 != 0))
    config.refuse("partial_rotary_factor", "at most 1, and leave an even number of elements");

  rope.context = read_context(config);
  rope.original_context =
      config.number("original_max_position_embeddings")
          .value_or(parameters.number("original_max_position_embeddings").value_or(rope.context));
  if (!parameters.has("factor") && (rope.kind == "linear" || rope.kind == "llama3"))
    parameters.refuse("factor", "a number");
  rope.factor = parameters.number("factor").value_or(rope.context / rope.original_context);

  rope.magnitude = parameters.number("attention_factor");
  const double mscale = parameters.number("mscale").value_or(0);
  const double mscale_all_dim = parameters.number("mscale_all_dim").value_or(0);
  if (!rope.magnitude && mscale != 0 && mscale_all_dim != 0)
    rope.magnitude = yarn_magnitude(rope.factor, mscale, mscale_all_dim);

  rope.low_frequency_factor = parameters.number("low_freq_factor").value_or(rope.low_frequency_factor);
  rope.high_frequency_factor = parameters.number("high_freq_factor").value_or(rope.high_frequency_factor);
  rope.beta_fast = parameters.number("beta_fast").value_or(rope.beta_fast);
  rope.beta_slow = parameters.number("beta_slow").value_or(rope.beta_slow);
  rope.truncate = parameters.boolean("truncate").value_or(true);
  rope.long_divisors = read_divisors(parameters, "long_factor");
  rope.short_divisors = read_divisors(parameters, "short_factor");
  return rope;
}

Rope read_rope_of(const Config& config, std::string_view layer_type, int head_size, double theta,
                  double share) {
  const Fields parameters = config.object("rope_parameters").object(layer_type);
  if (!parameters.empty()) share = parameters.number("partial_rotary_factor").value_or(1);
  RopeSettings settings = read_partial_rope(config, parameters, theta);
  settings.rotated_size = head_size;
  const bool is_proportional = settings.kind == "proportional";
  if (is_proportional) settings.kind = "linear";  // Its factor divides every frequency.
  Rope rope = make_rope(settings, config.source());
  if (is_proportional) rope.kind = "proportional";
  rope.frequencies.resize(static_cast<std::size_t>(share * head_size / 2));
  return rope;
}

void set_windows(const Config& config, ModelSpec& spec, const std::function<bool(int layer)>& slides) {
  if (config.is_set_to_null("sliding_window")) return;
  const int window = config.size_or("sliding_window", kDefaultWindow, kMaxContext);
  const std::vector<std::string> types =
      config.layer_types(spec.layer_count(), {"full_attention", "sliding_attention"});
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (types.empty() ? slides(layer) : types[layer] == "sliding_attention")
      spec.layers[layer].attention().window = window;
  }
}

void set_upper_windows(const Config& config, ModelSpec& spec) {
  if (config.boolean("use_sliding_window") != true) return;
  const std::int64_t first = config.integer("max_window_layers").value_or(kDefaultFirstWindowLayer);
  set_windows(config, spec, [&](int layer) { return layer >= first; });
}

}  // namespace octavo::model
