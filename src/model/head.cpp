#include "model/head.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "formats/safetensors.h"
#include "formats/torch_file.h"
#include "model/folder_spec.h"

namespace octavo::model {
namespace {

using formats::Fields;
using formats::Json;
using formats::TensorSet;

constexpr std::string_view kTorchFile = "pytorch_model.bin";
constexpr std::string_view kLayerIds = "eagle_aux_hidden_state_layer_ids";
constexpr std::size_t kMaxFeatureLayers = 16;

std::shared_ptr<const TensorSet> open_tensors(const std::filesystem::path& folder) {
  std::error_code error;
  if (!formats::Safetensors::is_in(folder) && std::filesystem::exists(folder / kTorchFile, error)) {
    return std::make_shared<formats::TorchFile>(folder / kTorchFile);
  }
  return std::make_shared<formats::Safetensors>(folder);
}

// A head's layers are Llama's, whatever its target is, unless they have Qwen3's norms.
Family head_family(const Fields& layers, const TensorSet& tensors, std::string_view first_layer) {
  const bool by_layer = layers.has("layer_types") && layers.has("sliding_window");
  return {.name = "eagle3",
          .qk_norm = tensors.contains(fmt::format("{}.self_attn.q_norm.weight", first_layer)),
          .windows = by_layer ? Family::Windows::all_layers : Family::Windows::upper_layers,
          .default_context = 2048};
}

// Speculators names the layers that the features enter; SpecForge and AngelSlim those that they leave.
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
    // Of a file from elsewhere, only a first id of 1 gives the convention away.
    if (&holder == &nested || (!is_speculators && (is_angelslim || layers.front() == 1))) {
      for (int& layer : layers) ++layer;
    }
  }
  std::ranges::sort(layers);
  return layers;
}

void require_fit(const Model& head, const Fusion& fusion, int feature_size, const ModelSpec& target,
                 std::string_view source) {
  if (feature_size == target.hidden_size && head.spec.vocabulary_size == target.vocabulary_size &&
      fusion.layers.front() >= 0 && fusion.layers.back() <= target.layers) {
    return;
  }
  fail(ErrorKind::bad_file,
       "the head {} is for a hidden size of {} and {} tokens, and reads layers {}; the model has a hidden "
       "size of "
       "{}, {} tokens and {} layers. Use a head that was trained for this model",
       source, feature_size, head.spec.vocabulary_size, fmt::join(fusion.layers, ", "), target.hidden_size,
       target.vocabulary_size, target.layers);
}

// d2t holds offsets, not ids.
std::vector<Token> read_tokens(const TensorSet& tensors, int count, int target_count,
                               std::string_view source) {
  std::vector<std::int64_t> offsets = tensors.integers("d2t").value_or(std::vector<std::int64_t>());
  if (offsets.empty() && count == target_count) offsets.resize(count);
  if (std::ssize(offsets) != count) {
    fail(ErrorKind::bad_file, "{} has {} draft tokens, but {} entries in d2t; download it again", source,
         count, offsets.size());
  }
  std::vector<Token> tokens(count);
  for (int i = 0; i < count; ++i) {
    if (offsets[i] < -i || offsets[i] >= target_count - i) {
      fail(ErrorKind::bad_file,
           "{}: d2t[{}] is {}, which leads outside the model's {} tokens; it must be an offset", source, i,
           offsets[i], target_count);
    }
    tokens[i] = static_cast<Token>(i + offsets[i]);
  }
  return tokens;
}

void read_feature_norms(const Fields& config, WeightReader& reader, int feature_size, Fusion& fusion) {
  const int parts = static_cast<int>(fusion.layers.size());
  const bool whole = config.boolean("norm_before_fc").value_or(false);
  if (whole) fusion.feature_norms.push_back(reader.vector("input_norm.weight", parts * feature_size));
  if (!config.boolean("fc_norm").value_or(false)) return;
  if (whole) config.refuse("fc_norm", "false where norm_before_fc is true");
  for (int part = 0; part < parts; ++part) {
    fusion.feature_norms.push_back(reader.vector(fmt::format("fc_norm.{}.weight", part), feature_size));
  }
}

}  // namespace

bool is_head(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error) && open_tensors(path)->contains("fc.weight");
}

Model load_head(const std::filesystem::path& folder, const Model& target) {
  const std::string source = folder.string();
  const Json json = formats::read_json_file(folder / "config.json");
  const Fields config(json, (folder / "config.json").string());
  const bool is_speculators = config.has("transformer_layer_config");
  const Fields layers = is_speculators ? config.object("transformer_layer_config") : config;
  const std::shared_ptr<const TensorSet> tensors = open_tensors(folder);
  const std::string first_layer = tensors->contains("midlayer.hidden_norm.weight") ? "midlayer" : "layers.0";
  if (!tensors->contains(first_layer + ".hidden_norm.weight")) {
    fail(ErrorKind::bad_file, "{} has no hidden_norm, so it is an older kind of head; use an EAGLE-3 head",
         source);
  }
  const Family family = head_family(layers, *tensors, first_layer);
  Model head{read_folder_spec(is_speculators ? config["transformer_layer_config"] : json, layers, family)};
  const int hidden = head.spec.hidden_size;
  const auto size = [&](std::string_view key, int otherwise) {
    return checked_size(config.integer(key).value_or(otherwise), config.source(), key);
  };
  const int feature_size = size("target_hidden_size", hidden);
  Fusion fusion{read_feature_layers(config, is_speculators, target.spec.layers)};
  require_fit(head, fusion, feature_size, target.spec, source);
  head.spec.vocabulary_size = size("draft_vocab_size", target.spec.vocabulary_size);
  head.spec.first_slot = 1;

  WeightReader reader([&](std::string_view name) { return tensors->tensor(name); }, kFolderNames, source);
  fusion.tokens = read_tokens(*tensors, head.spec.vocabulary_size, target.spec.vocabulary_size, source);
  read_feature_norms(config, reader, feature_size, fusion);
  fusion.fc = reader.linear("fc", hidden, feature_size * static_cast<int>(fusion.layers.size()));
  fusion.hidden_norm = reader.vector(first_layer + ".hidden_norm.weight", hidden);
  // Speculators trains with this on, and vLLM assumes as much where its file does not say.
  fusion.norm_before_residual = config.boolean("norm_before_residual").value_or(is_speculators);
  const std::optional<bool> norm_output = config.boolean("norm_output");
  fusion.feeds_normed_state = is_speculators && norm_output.value_or(false);
  fusion.norms_logits = is_speculators || norm_output.value_or(true);
  head.fusion = std::move(fusion);

  head.layers.push_back(reader.layer(first_layer, head.spec, family, 2 * hidden));
  for (int index = 1; index < head.spec.layers; ++index) {
    head.layers.push_back(reader.layer(fmt::format("layers.{}", index), head.spec, family, hidden));
  }
  head.final_norm = reader.vector("norm.weight", hidden);
  head.head = reader.matrix("lm_head.weight", head.spec.vocabulary_size, hidden);
  head.embedding = tensors->contains("embed_tokens.weight") || hidden != target.spec.hidden_size
                       ? reader.matrix("embed_tokens.weight", target.spec.vocabulary_size, hidden)
                       : target.embedding;
  std::vector<std::string_view> names = tensors->tensor_names();
  std::erase_if(names,
                [](auto name) { return name == "d2t" || name == "t2d" || name.starts_with("verifier_"); });
  reader.refuse_unread(names);

  head.storage =
      std::make_shared<std::pair<decltype(tensors), decltype(target.storage)>>(tensors, target.storage);
  head.evict = [tensors](std::span<const std::byte> range) { tensors->evict(range); };
  return head;
}

}  // namespace octavo::model
