#include "formats/hub/cached_models.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "formats/hub/environment.h"
#include "formats/hub/repo_cache.h"
#include "formats/hub/selection.h"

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

bool holds_whole_model(const RepoCache& cache) {
  const auto is_whole = [&](const std::string& commit) {
    return !hub::cached_copies({.repo = cache.repo(), .revision = commit}, hub::Need::weights_or_head)
                .empty();
  };
  return std::ranges::any_of(cache.commits(), is_whole);
}

bool is_below(const fs::path& path, const fs::path& folder) {
  return path.string().starts_with((fs::weakly_canonical(folder) / "").string());
}

// The entries of the snapshots that `name` stands for, the user's own among them.
std::vector<fs::path> entries_named(const RepoCache& cache, const hub::Name& name,
                                    const RemoveOptions& options) {
  std::vector<std::string> commits = cache.commits();
  if (!name.revision.empty()) {
    const std::string commit = cache.commit_of(name.revision);
    if (std::ranges::count(commits, commit) == 0)
      fail(ErrorKind::io, "{} is not in the cache at {}", name.text(), hub::cache_folder().string());
    commits = {commit};
  }
  std::vector<fs::path> entries;
  std::map<std::string, std::vector<fs::path>> removable;  // By the file's name in its snapshot.
  std::set<std::string> files;
  for (const std::string& commit : commits) {
    for (const fs::path& entry : hub::entries_below(cache.snapshot(commit))) {
      entries.push_back(entry);
      if (!options.own_files && !cache.is_download(entry)) continue;
      const std::string file = entry.lexically_relative(cache.snapshot(commit)).generic_string();
      files.insert(file);
      removable[file].push_back(entry);
    }
  }
  if (name.quant.empty()) return entries;
  entries.clear();
  try {
    for (const std::string& part : hub::gguf_files_named(name, files))
      entries.insert(entries.end(), removable[part].begin(), removable[part].end());
  } catch (const Error& error) {
    fail(ErrorKind::io, "nothing was removed: among the downloads in the cache, {}", error.what());
  }
  return entries;
}

// The file names of the blobs that the snapshots link to.
std::set<fs::path> linked_blobs(const RepoCache& cache) {
  std::set<fs::path> blobs;
  for (const std::string& commit : cache.commits()) {
    for (const fs::path& entry : hub::entries_below(cache.snapshot(commit))) {
      if (cache.is_link_to_blob(entry)) blobs.insert(fs::read_symlink(entry).filename());
    }
  }
  return blobs;
}

// Removes the entries, and the blobs that no other link needs. Returns whether it removed any.
bool remove_entries(const RepoCache& cache, const std::vector<fs::path>& entries,
                    const RemoveOptions& options) {
  std::set<fs::path> orphans = linked_blobs(cache);
  bool has_removed = false;
  for (const fs::path& entry : entries) {
    if (!options.own_files && !cache.is_download(entry)) continue;
    has_removed = fs::remove(entry);
    if (options.on_removed) options.on_removed(entry);
  }
  for (const fs::path& kept : linked_blobs(cache)) orphans.erase(kept);
  for (const fs::path& blob : hub::entries_below(cache.folder() / "blobs")) {
    if (orphans.contains(blob.filename())) fs::remove(blob);
  }
  return has_removed;
}

// Removes blobs that nothing links to, and partial downloads, which are named HASH.incomplete or
// HASH.ID.incomplete.
void remove_loose_blobs(const RepoCache& cache) {
  for (const fs::path& blob : hub::entries_below(cache.folder() / "blobs")) {
    const std::string file = blob.filename().string();
    const std::string hash = file.ends_with(".incomplete") ? file.substr(0, file.find('.')) : file;
    if (hub::is_blob_hash(hash)) fs::remove(blob);
  }
}

void remove_empty_folders(const fs::path& folder) {
  for (const fs::path& entry : hub::entries_of(folder)) {
    if (fs::is_symlink(entry) || !fs::is_directory(entry)) continue;
    remove_empty_folders(entry);
    if (fs::is_empty(entry)) fs::remove(entry);
  }
}

// Removes what the cache records of commits whose downloads are gone, and the repository's folder if that
// empties it.
void remove_records(const RepoCache& cache) {
  const fs::path& folder = cache.folder();
  remove_empty_folders(folder / "snapshots");
  const auto is_gone = [&](const std::string& commit) {
    const auto is_download = [&](const fs::path& entry) { return cache.is_download(entry); };
    return hub::is_commit(commit) &&
           std::ranges::none_of(hub::entries_below(cache.snapshot(commit)), is_download);
  };
  for (const auto& [revision, commit] : cache.refs()) {
    if (is_gone(commit)) fs::remove(folder / "refs" / revision);
  }
  for (const char* records : {".no_exist", ".moved", "trees"}) {
    for (const fs::path& record : hub::entries_of(folder / records)) {
      if (is_gone(record.stem().string())) fs::remove_all(record);
    }
  }
  remove_empty_folders(folder);
  if (!fs::is_empty(folder)) return;
  fs::remove(folder);
  fs::remove_all(cache.locks());
}

// A tag and a branch may share a commit. Then removing one of them must leave the other its files.
bool forget_if_shared(const RepoCache& cache, const hub::Name& name) {
  std::map<std::string, std::string> refs = cache.refs();
  const auto own = refs.extract(name.revision);
  if (own.empty() || !name.quant.empty()) return false;
  const auto shares_commit = [&](const auto& ref) { return ref.second == own.mapped(); };
  return std::ranges::any_of(refs, shares_commit) && fs::remove(cache.folder() / "refs" / name.revision);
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

std::uint64_t remove_cached(const hub::Name& name, const RemoveOptions& options) {
  const RepoCache cache(name.repo);
  if (!fs::exists(cache.folder())) {
    fail(ErrorKind::io, "{} is not in the cache at {}", name.repo, hub::cache_folder().string());
  }
  if (forget_if_shared(cache, name)) return 0;
  const std::set<fs::path> contents = all_contents(cache);
  std::map<fs::path, std::uint64_t> sizes;
  for (const fs::path& path : contents) sizes[path] = fs::file_size(path);

  const std::string commit = cache.commit_of(name.revision_or_main());
  const std::vector<fs::path> entries = entries_named(cache, name, options);
  const bool has_removed = remove_entries(cache, entries, options);
  const bool is_whole = name.quant.empty() && name.revision.empty();
  if (is_whole) remove_loose_blobs(cache);
  if (is_whole && options.own_files) {
    for (const fs::path& entry : hub::entries_below(cache.folder())) fs::remove(entry);
  }
  if (has_removed || entries.empty()) remove_records(cache);
  remove_unshared(contents);

  if (options.on_kept && name.quant.empty()) {
    const fs::path named = is_whole ? cache.folder() : cache.snapshot(commit);
    for (const fs::path& entry : hub::entries_below(named)) {
      const fs::path top = *entry.lexically_relative(cache.folder()).begin();
      if (top != "refs" && top != ".no_exist" && top != ".moved" && top != "trees") options.on_kept(entry);
    }
  }
  std::uint64_t freed = 0;
  for (const auto& [path, size] : sizes) freed += fs::exists(path) ? 0 : size;
  return freed;
}

}  // namespace

std::vector<hub::CachedRepo> hub::list_cached_repos() {
  try {
    std::vector<CachedRepo> repos;
    for (const RepoCache& cache : RepoCache::all()) {
      CachedRepo repo{{cache.repo(), 0, cache.folder()}, all_contents(cache)};
      for (const fs::path& path : repo.contents) {
        repo.model.bytes += fs::file_size(path);
        if (path.extension() == ".incomplete") repo.model.unfinished_bytes += fs::file_size(path);
      }
      repo.model.is_complete = holds_whole_model(cache);
      repos.push_back(std::move(repo));
    }
    return repos;
  } catch (const fs::filesystem_error& error) {
    hub::fail_in_cache(error);
  }
}

std::uint64_t hub::remove_downloads(const std::string& name, const RemoveOptions& options) {
  try {
    return remove_cached(hub::require_name(name), options);
  } catch (const fs::filesystem_error& error) {
    hub::fail_in_cache(error);
  }
}

}  // namespace octavo
