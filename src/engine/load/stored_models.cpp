// Implements the functions of octavo/hub.h that list and remove models.

#include "backend/cpu/weight_cache.h"
#include "formats/hub/cached_models.h"
#include "formats/hub/locate.h"
#include "options/reader.h"

namespace octavo {
namespace {

std::uint64_t remove_packed_file(const PackedWeights& packed) {
  std::error_code error;
  return std::filesystem::remove(packed.file, error) ? packed.bytes : 0;
}

}  // namespace

std::vector<CachedModel> list_models(const Options& options) {
  const std::vector<PackedWeights> all_packed = list_packed_weights(options);
  std::vector<CachedModel> models;
  for (hub::CachedRepo& repo : hub::list_cached_repos()) {
    for (const PackedWeights& packed : all_packed) {
      if (repo.contents.contains(packed.source)) repo.model.packed.push_back(packed);
    }
    models.push_back(std::move(repo.model));
  }
  return models;
}

std::vector<PackedWeights> list_packed_weights(const Options& options) {
  return cpu::list_packed_weights(options::Reader(options.values).get(options::kTable.weight_cache));
}

std::uint64_t remove_model(const std::string& name, const RemoveOptions& options) {
  const auto has_source = [](const PackedWeights& packed) {
    std::error_code error;
    return std::filesystem::exists(packed.source, error);
  };
  std::vector<PackedWeights> in_use = list_packed_weights(options.caches);
  std::erase_if(in_use, std::not_fn(has_source));
  std::uint64_t freed = hub::remove_downloads(name, options);
  for (const PackedWeights& packed : in_use) freed += has_source(packed) ? 0 : remove_packed_file(packed);
  return freed;
}

std::uint64_t remove_packed_weights(const std::string& model, const Options& options) {
  const std::filesystem::path path = hub::locate_without_network(model);
  std::set<std::filesystem::path> sources;
  std::error_code error;
  sources.insert(std::filesystem::canonical(path, error));
  for (const auto& entry : std::filesystem::directory_iterator(path, error))
    sources.insert(std::filesystem::canonical(entry.path(), error));
  std::uint64_t freed = 0;
  for (const PackedWeights& packed : list_packed_weights(options))
    freed += !packed.source.empty() && sources.contains(packed.source) ? remove_packed_file(packed) : 0;
  return freed;
}

std::vector<LocalModel> find_local_models() {
  std::vector<LocalModel> models = hub::all_cached_copies();
  std::ranges::move(hub::ollama_models(), std::back_inserter(models));
  return models;
}

}  // namespace octavo
