// Implements summarise_model of octavo/hub.h.

#include <algorithm>
#include <map>

#include "backend/cpu/weights.h"
#include "base/fail.h"
#include "base/os/file_status.h"
#include "base/sha256.h"
#include "base/unicode.h"
#include "engine/load/loading.h"
#include "engine/load/model_files.h"
#include "octavo/hub.h"

namespace octavo {
namespace {

void count_weights(const model::Model& model, ModelSummary& summary) {
  std::map<formats::ElementType, std::uint64_t> by_type;
  for (const auto& [id, linear] : model.linears) {
    if (id.role == model::Role::lm_head && model.tied) continue;
    const std::uint64_t elements = static_cast<std::uint64_t>(linear.weight.rows) * linear.weight.columns;
    by_type[linear.weight.type] += elements;
    summary.parameters += elements + linear.bias.size();
  }
  for (const auto& entry : model.norms) summary.parameters += entry.second.size();
  const auto commonest =
      std::ranges::max_element(by_type, {}, [](const auto& entry) { return entry.second; });
  summary.quantisation = base::ascii_upper(formats::type_name(commonest->first));
}

// It supposes 16-bit KV. Recurrent states take half of a cache's memory.
std::uint64_t kv_bytes_per_token(const model::ModelSpec& spec) {
  std::uint64_t elements = 0;
  for (const model::LayerSpec& layer : spec.layers) {
    if (layer.has_attention() && !layer.attention().kv_source) elements += 2ULL * layer.attention().kv_size();
  }
  return elements * sizeof(std::uint16_t) * (spec.is_recurrent() ? 2 : 1);
}

bool has_usable_tower(const std::filesystem::path& path, const std::filesystem::path& mmproj) {
  try {
    return model::load_tower(path, mmproj, std::nullopt).has_value();
  } catch (const Error&) {
    return false;
  }
}

void describe_files(std::span<const std::filesystem::path> files, ModelSummary& summary) {
  for (const std::filesystem::path& file : files) {
    std::error_code error;
    const std::uintmax_t bytes = std::filesystem::file_size(file, error);
    if (error) continue;
    summary.file_bytes += bytes;
    summary.modified =
        std::max(summary.modified, base::to_time_t(std::filesystem::last_write_time(file, error)));
  }
  summary.digest = base::to_hex(base::Sha256().add(base::file_versions(files).value_or("")).digest());
}

}  // namespace

ModelSummary summarise_model(const std::string& model, const Options& options) {
  engine::Settings settings(options);
  ModelSummary summary{.path = engine::locate_runnable(model, hub::Need::weights, options.on_download)};
  const model::Model opened = engine::load_main_model(model, summary.path, settings);
  summary.family = opened.spec.family;
  summary.context = settings.context.value_or(opened.spec.context);
  summary.hidden_size = opened.spec.hidden_size;
  summary.vocabulary_size = opened.spec.vocabulary_size;
  summary.generates = !opened.pooling.lacks_head;
  summary.ranks = opened.pooling.ranks();
  summary.embeds =
      !summary.ranks && (opened.pooling.lacks_head || opened.pooling.kind != model::Pooling::Kind::none);
  const std::optional<hub::OllamaModel> stored = hub::find_in_ollama(model);
  summary.sees =
      has_usable_tower(summary.path, settings.mmproj.empty() && stored ? stored->projector : settings.mmproj);
  summary.weight_bytes = cpu::packed_bytes(opened, settings.cpu.weights);
  summary.kv_bytes_per_token = opened.spec.is_encoder() ? 0 : kv_bytes_per_token(opened.spec);
  count_weights(opened, summary);
  describe_files(opened.files, summary);
  if (stored) {
    summary.digest = stored->digest;
    summary.system = stored->system;
    summary.license = stored->license;
    summary.presets = stored->parameters.dump();
  }
  return summary;
}

}  // namespace octavo
