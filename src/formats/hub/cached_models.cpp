// Implements list_models and remove_model of octavo/hub.h.

#include "base/fail.h"
#include "formats/hub/environment.h"
#include "formats/hub/repo_cache.h"
#include "formats/hub/selection.h"
#include "octavo/hub.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;
using hub::RepoCache;

// The real files behind a repository's snapshots.
std::set<fs::path> linked_contents(const RepoCache& cache) {
  std::set<fs::path> contents;
  for (const std::string& commit : cache.commits()) {
    for (const auto& file : cache.files(commit))
      contents.insert(fs::canonical(cache.snapshot(commit) / file));
  }
  return contents;
}

// The linked files, and also the blobs that nothing links to, such as partial downloads.
std::set<fs::path> all_contents(const RepoCache& cache) {
  std::set<fs::path> contents = linked_contents(cache);
  for (const fs::path& blob : hub::entries_of(cache.folder() / "blobs")) {
    if (fs::is_regular_file(blob)) contents.insert(fs::canonical(blob));
  }
  return contents;
}

bool is_below(const fs::path& path, const fs::path& folder) {
  return path.string().starts_with((fs::weakly_canonical(folder) / "").string());
}

// Removes the links to one GGUF model from every snapshot, and the blobs that no other link needs.
void unlink_gguf(const RepoCache& cache, const hub::Name& name) {
  std::set<std::string> files;
  for (const std::string& commit : cache.commits()) files.merge(cache.files(commit));
  std::vector<std::string> parts;
  try {
    parts = hub::select_gguf(name, files);
  } catch (const Error& error) {
    fail(ErrorKind::io, "nothing was removed: in the cache, {}", error.what());
  }

  std::set<fs::path> orphans = linked_contents(cache);
  for (const std::string& commit : cache.commits()) {
    for (const std::string& part : parts) fs::remove(cache.snapshot(commit) / part);
  }
  for (const fs::path& kept : linked_contents(cache)) orphans.erase(kept);
  for (const fs::path& blob : hub::entries_of(cache.folder() / "blobs")) {
    if (orphans.contains(fs::weakly_canonical(blob))) fs::remove(blob);
  }
}

// huggingface_hub may keep a blob in CACHE/blobs, and link to it from several repositories. This removes
// those among `contents` that no repository links to any more.
void remove_unshared(const std::set<fs::path>& contents) {
  std::set<fs::path> orphans;
  for (const fs::path& path : contents) {
    if (is_below(path, hub::cache_folder() / "blobs")) orphans.insert(path);
  }
  if (orphans.empty()) return;
  for (const fs::path& repo : hub::entries_of(hub::cache_folder())) {  // This includes data sets.
    for (const fs::path& blob : hub::entries_of(repo / "blobs")) orphans.erase(fs::weakly_canonical(blob));
  }
  for (const fs::path& orphan : orphans) {
    fs::remove(orphan);
    fs::remove(orphan.string() + ".refs");
  }
}

std::uint64_t remove_cached(const hub::Name& name) {
  const RepoCache cache(name.repo);
  if (!fs::exists(cache.folder())) {
    fail(ErrorKind::io, "{} is not in the cache at {}", name.repo, hub::cache_folder().string());
  }
  const std::set<fs::path> contents = all_contents(cache);
  std::map<fs::path, std::uint64_t> sizes;
  for (const fs::path& path : contents) sizes[path] = fs::file_size(path);

  if (!name.quant.empty()) unlink_gguf(cache, name);
  if (name.quant.empty() || all_contents(cache).empty()) {
    fs::remove_all(cache.folder());
    fs::remove_all(cache.locks());
  }
  remove_unshared(contents);

  std::uint64_t freed = 0;
  for (const auto& [path, size] : sizes) freed += fs::exists(path) ? 0 : size;
  return freed;
}

}  // namespace

std::vector<CachedModel> list_models() {
  try {
    std::vector<CachedModel> models;
    for (const RepoCache& cache : RepoCache::all()) {
      CachedModel model{cache.repo(), 0, cache.folder()};
      for (const fs::path& path : all_contents(cache)) model.bytes += fs::file_size(path);
      models.push_back(model);
    }
    return models;
  } catch (const fs::filesystem_error& error) {
    hub::fail_in_cache(error);
  }
}

std::uint64_t remove_model(const std::string& name) {
  try {
    return remove_cached(hub::require_name(name));
  } catch (const fs::filesystem_error& error) {
    hub::fail_in_cache(error);
  }
}

}  // namespace octavo
