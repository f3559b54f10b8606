#include "model/eagle3.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "formats/safetensors.h"
#include "formats/torch_file.h"
#include "model/load/config.h"
#include "model/load/weight_reader.h"

namespace octavo::model {
namespace {

using formats::Fields;
using formats::Json;
using formats::TensorSet;

constexpr std::string_view kTorchFile = "pytorch_model.bin";
constexpr std::string_view kLayerIds = "eagle_aux_hidden_state_layer_ids";
constexpr std::size_t kMaxFeatureLayers = 16;
constexpr int kMaxVocabularyPadding = 1024;

std::shared_ptr<const TensorSet> open_tensors(const std::filesystem::path& folder) {
  std::error_code error;
  std::shared_ptr<TensorSet> tensors;
  if (!formats::Safetensors::is_in(folder) && std::filesystem::exists(folder / kTorchFile, error)) {
    tensors = std::make_shared<formats::TorchFile>(folder / kTorchFile);
  } else {
    tensors = std::make_shared<formats::Safetensors>(folder);
  }
  tensors->strip_prefix("model.");
  return tensors;
}

// Some trainers copy the target's number of layers into the head's config.
void drop_absent_layers(const TensorSet& tensors, ModelSpec& spec) {
  int count = 1;
  while (count < spec.layer_count() &&
         tensors.contains(fmt::format("layers.{}.input_layernorm.weight", count)))
    ++count;
  spec.layers.resize(count);
}

// A vocabulary may be padded to a round size, on either side.
bool is_same_vocabulary(int head_tokens, int target_tokens) {
  return std::abs(head_tokens - target_tokens) <= std::min(target_tokens / 16, kMaxVocabularyPadding);
}

// An EAGLE-3 head has Llama's layers whatever its target is, or else Qwen3's if it has their QK norms.
Description describe_eagle_layers(const Config& config, bool has_qk_norms) {
  Description head = describe_decoder(config.with_defaults({{"max_position_embeddings", 2048}}));
  head.spec.family = "eagle3";
  if (config.has("layer_types") && config.has("sliding_window")) {
    set_windows(config, head.spec);
  } else {
    set_upper_windows(config, head.spec);
  }
  for (LayerSpec& layer : head.spec.layers) {
    layer.attention().qk_norm = has_qk_norms;
    layer.attention().first_slot = 1;
  }
  return head;
}

// Speculators numbers a feature by the layer that it enters. SpecForge and AngelSlim number it by the layer
// that it leaves.
std::vector<int> read_feature_layers(const Fields& config, bool is_speculators, int target_layers) {
  const Fields nested = config.object("eagle_config");
  const Fields& holder = nested.has(kLayerIds) ? nested : config;
  const Json& ids = holder[kLayerIds];
  std::vector<int> layers{2, target_layers / 2, target_layers - 3};
  if (!ids.is_null()) {
    const auto is_layer = [](const Json& id) { return id.is_number_unsigned() && id <= kMaxLayers; };
    if (!ids.is_array() || ids.empty() || ids.size() > kMaxFeatureLayers ||
        !std::all_of(ids.begin(), ids.end(), is_layer)) {
      holder.refuse(kLayerIds, fmt::format("a list of 1 to {} layer numbers", kMaxFeatureLayers));
    }
    ids.get_to(layers);
    const bool is_angelslim = config["architectures"] == Json::array({"Eagle3LlamaForCausalLM"});
    // In a file from any other trainer, only a first id of 1 reveals the second convention.
    if (&holder == &nested || (!is_speculators && (is_angelslim || layers.front() == 1))) {
      for (int& layer : layers) ++layer;
    }
  }
  std::ranges::sort(layers);
  return layers;
}

void require_fit(int hidden_size, int vocabulary_size, const std::vector<int>& feature_layers,
                 const ModelSpec& target, std::string_view source) {
  if (hidden_size == target.hidden_size && is_same_vocabulary(vocabulary_size, target.vocabulary_size) &&
      feature_layers.front() >= 0 && feature_layers.back() <= target.layer_count()) {
    return;
  }
  fail(ErrorKind::bad_file,
       "the head {} is for a hidden size of {} and {} tokens, and reads layers {}; the model has a hidden "
       "size of {}, {} tokens and {} layers. Use a head that was trained for this model",
       source, hidden_size, vocabulary_size, fmt::join(feature_layers, ", "), target.hidden_size,
       target.vocabulary_size, target.layer_count());
}

// The tensor d2t gives each draft token's distance to the target's token, not that token itself.
// `stated_count` is the target's vocabulary as the head knows it.
std::vector<Token> read_tokens(const TensorSet& tensors, int count, int stated_count,
                               std::string_view source) {
  std::vector<std::int64_t> offsets = tensors.integers("d2t").value_or(std::vector<std::int64_t>());
  if (offsets.empty() && count == stated_count) offsets.resize(count);
  if (std::ssize(offsets) != count) {
    fail(ErrorKind::bad_file, "{} has {} draft tokens, but {} entries in d2t; download it again", source,
         count, offsets.size());
  }
  std::vector<Token> tokens(count);
  for (int i = 0; i < count; ++i) {
    if (offsets[i] < -i || offsets[i] >= stated_count - i) {
      fail(ErrorKind::bad_file,
           "{}: d2t[{}] is {}, which leads outside the model's {} tokens; it must be an offset", source, i,
           offsets[i], stated_count);
    }
    tokens[i] = static_cast<Token>(i + offsets[i]);
  }
  return tokens;
}

// The features have no norm, one over all of them, or one for each of the target's layers.
void read_feature_norms(const Fields& config, TensorReader& reader, HeadSpec& eagle3, Model& head) {
  const bool is_whole = config.boolean("norm_before_fc").value_or(false);
  const bool is_by_layer = config.boolean("fc_norm").value_or(false);
  if (is_whole && is_by_layer) config.refuse("fc_norm", "false where norm_before_fc is true");
  if (is_whole) eagle3.feature_norms = 1;
  if (is_by_layer) eagle3.feature_norms = static_cast<int>(eagle3.feature_layers.size());
  for (int part = 0; part < eagle3.feature_norms; ++part) {
    const std::string name = is_whole ? "input_norm.weight" : fmt::format("fc_norm.{}.weight", part);
    std::ranges::copy(reader.vector(name, eagle3.feature_size / eagle3.feature_norms),
                      std::back_inserter(head.norms[Role::feature_norm]));
  }
}

// The head borrows the target's matrices where it has none of its own. `stated_tokens` is the size of the
// target's vocabulary in the head's config.
void read_vocabulary_matrices(TensorReader& reader, const Model& target, int stated_tokens, Model& head) {
  const int hidden = head.spec.hidden_size;
  const int target_tokens = target.spec.vocabulary_size;
  const bool may_borrow = hidden == target.spec.hidden_size;
  Matrix embedding = target.embedding();
  if (!may_borrow || reader.contains("embed_tokens.weight")) {
    const Matrix own = reader.matrix(
        "embed_tokens.weight", may_borrow ? stated_tokens : std::max(stated_tokens, target_tokens), hidden);
    if (own.rows >= target_tokens) embedding = own.slice(0, target_tokens);
  }
  head.linears[Role::embedding] = {embedding};

  std::vector<Token>& tokens = head.spec.drafting_head->tokens;
  const int rows = static_cast<int>(tokens.size());
  const bool borrows_lm_head = may_borrow && rows == stated_tokens && !reader.contains("lm_head.weight");
  const Matrix lm_head = borrows_lm_head ? target.lm_head() : reader.matrix("lm_head.weight", rows, hidden);
  // The tokens are sorted, so those of the padding come last.
  tokens.erase(std::ranges::find_if(tokens, [&](Token token) { return token >= target_tokens; }),
               tokens.end());
  if (tokens.empty()) fail(ErrorKind::bad_file, "{}: d2t names none of the model's tokens", reader.source());
  head.spec.vocabulary_size = static_cast<int>(tokens.size());
  head.linears[Role::lm_head] = {lm_head.slice(0, head.spec.vocabulary_size)};
}

}  // namespace

bool is_eagle_head(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error) && open_tensors(path)->contains("fc.weight");
}

Model load_eagle_head(const std::filesystem::path& folder, const Model& target) {
  const std::string source = folder.string();
  const Config config(formats::read_json_file(folder / "config.json"), (folder / "config.json").string());
  const bool is_speculators = config.has("transformer_layer_config");
  const std::shared_ptr<const TensorSet> tensors = open_tensors(folder);
  const std::string first_layer =
      tensors->contains("midlayer.hidden_norm.weight") ? "midlayer." : "layers.0.";
  if (!tensors->contains(first_layer + "hidden_norm.weight")) {
    fail(ErrorKind::bad_file, "{} has no hidden_norm, so it is an older kind of head; use an EAGLE-3 head",
         source);
  }
  const Description description =
      describe_eagle_layers(is_speculators ? config.section("transformer_layer_config") : config,
                            tensors->contains(first_layer + "self_attn.q_norm.weight"));
  Model head{description.spec};
  const int hidden = head.spec.hidden_size;
  const int stated_tokens = head.spec.vocabulary_size;
  drop_absent_layers(*tensors, head.spec);

  HeadSpec& eagle3 = head.spec.drafting_head.emplace();
  eagle3.feature_layers = read_feature_layers(config, is_speculators, target.spec.layer_count());
  require_fit(config.size_or("target_hidden_size", hidden), head.spec.vocabulary_size, eagle3.feature_layers,
              target.spec, source);
  eagle3.feature_size = target.spec.hidden_size * static_cast<int>(eagle3.feature_layers.size());
  eagle3.tokens =
      read_tokens(*tensors, config.size_or("draft_vocab_size", stated_tokens), stated_tokens, source);
  // Speculators trains with this on, and vLLM assumes so where the config does not say.
  eagle3.norm_before_residual = config.boolean("norm_before_residual").value_or(is_speculators);
  eagle3.feeds_normed_state = config.boolean("norm_output").value_or(false);

  TensorReader reader([&](std::string_view name) { return tensors->tensor(name); }, source);
  read_feature_norms(config, reader, eagle3, head);
  head.linears[Role::feature_projection] = reader.linear("fc", hidden, eagle3.feature_size);
  head.norms[Role::state_norm] = reader.vector(first_layer + "hidden_norm.weight", hidden);
  const auto prefix = [&](WeightId id) {
    return id.layer == 0 ? first_layer : fmt::format("layers.{}.", id.layer);
  };
  WeightReader(reader, description.tensors, prefix, head).read_layers();
  head.norms[Role::final_norm] = reader.vector("norm.weight", hidden);
  read_vocabulary_matrices(reader, target, stated_tokens, head);
  std::vector<std::string_view> names = tensors->tensor_names();
  std::erase_if(names,
                [](auto name) { return name == "d2t" || name == "t2d" || name.starts_with("verifier_"); });
  reader.refuse_unread(names);

  using Storages = std::vector<std::shared_ptr<const void>>;
  head.storage = std::make_shared<Storages>(Storages{tensors, target.storage});
  head.evict = [tensors](std::span<const std::byte> range) { tensors->evict(range); };
  return head;
}

}  // namespace octavo::model
