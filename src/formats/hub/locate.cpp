#include "formats/hub/locate.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/os/append_file.h"
#include "formats/hub/checksum.h"
#include "formats/hub/download.h"
#include "formats/hub/repo_cache.h"
#include "formats/hub/selection.h"
#include "octavo/hub.h"

namespace octavo::hub {
namespace {

namespace fs = std::filesystem;

enum class Present { trust, verify };  // What to do with files that are already in the snapshot.

fs::path model_path(const fs::path& snapshot, const Selection& selection) {
  return selection.gguf.empty() ? snapshot : snapshot / selection.gguf;
}

// Selects the model's files from a cached snapshot. Empty if a required file is missing.
std::optional<Selection> select_cached(const RepoCache& cache, const std::string& commit, const Name& name,
                                       Need need) {
  const std::set<std::string> files = cache.files(commit);
  try {
    Selection selection = select_files(name, files, need);
    if (selection.sharded) read_shard_names(cache.snapshot(commit) / kShardIndex, files);
    return selection;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Finds the model only if each optional file is cached too, or is known not to exist. Another tool may have
// fetched the weights and left out, for example, the chat template.
std::optional<fs::path> find_complete(const Name& name, Need need) {
  const RepoCache cache(name.repo);
  const std::string commit = cache.main_commit();
  const auto selection = commit.empty() ? std::nullopt : select_cached(cache, commit, name, need);
  if (!selection) return std::nullopt;
  const auto is_known = [&](std::string_view file) {
    return fs::exists(cache.snapshot(commit) / file) || cache.lacks(commit, std::string(file));
  };
  if (selection->gguf.empty() &&
      !(std::ranges::all_of(kOptionalFiles, is_known) && is_known("tokenizer.json"))) {
    return std::nullopt;
  }
  return model_path(cache.snapshot(commit), *selection);
}

// Finds any cached snapshot that has the required files, for when the hub cannot be asked.
std::optional<fs::path> find_usable(const Name& name, Need need) {
  const RepoCache cache(name.repo);
  for (const std::string& commit : cache.commits()) {
    if (const auto selection = select_cached(cache, commit, name, need)) {
      return model_path(cache.snapshot(commit), *selection);
    }
  }
  return std::nullopt;
}

void fetch_file(Remote& remote, const RepoCache& cache, const std::string& name, Present present,
                const DownloadCallback& on_download) {
  const fs::path path = cache.snapshot(remote.commit()) / name;
  const bool existed = fs::exists(path);
  if (existed && present == Present::trust) return;
  const RemoteFile file = remote.describe(name);
  if (existed && is_intact(path, file)) return;

  // Reports the file before locking, so the user sees what is awaited if another process holds the lock.
  if (on_download && !fs::exists(cache.blob(file.hash))) on_download({name, 0, file.size});
  base::AppendFile lock(cache.locks() / (file.hash + ".lock"));
  lock.lock();
  if (!existed && fs::exists(path)) return;
  if (!is_intact(cache.blob(file.hash), file))
    download_blob(remote, file, cache.blob(file.hash), on_download);
  cache.link(remote.commit(), name, file.hash);
}

fs::path fetch(Remote& remote, const Name& name, Need need, Present present,
               const DownloadCallback& on_download) {
  const Selection selection = select_files(name, remote.files(), need);
  const RepoCache cache(remote.repo());
  const fs::path snapshot = cache.snapshot(remote.commit());
  for (const std::string& file : selection.files) fetch_file(remote, cache, file, present, on_download);
  if (selection.sharded) {
    for (const std::string& shard : read_shard_names(snapshot / kShardIndex, remote.files())) {
      fetch_file(remote, cache, shard, present, on_download);
    }
  }
  const auto mark_if_lacking = [&](const std::string& file) {
    if (selection.gguf.empty() && !remote.files().contains(file)) cache.mark_lacking(remote.commit(), file);
  };
  for (const std::string_view optional : kOptionalFiles) mark_if_lacking(std::string(optional));
  mark_if_lacking("tokenizer.json");
  cache.set_main_commit(remote.commit());  // Last, so that a failed update leaves the old revision in use.
  return model_path(snapshot, selection);
}

fs::path locate_on_hub(const Name& name, Need need, const DownloadCallback& on_download) {
  if (auto path = find_complete(name, need)) return *path;
  if (const std::string variable = offline_variable(); !variable.empty()) {
    if (auto path = find_usable(name, need)) return *path;
    fail(ErrorKind::network,
         "{} is not in the cache at {}, and {} forbids downloading it; unset that variable", name.text(),
         cache_folder().string(), variable);
  }
  std::optional<Remote> remote;
  try {
    remote.emplace(name.repo);
  } catch (const Error&) {
    if (auto path = find_usable(name, need)) return *path;
    throw;
  }
  return fetch(*remote, name, need, Present::trust, on_download);
}

}  // namespace

fs::path locate_model(const std::string& model, Need need, const DownloadCallback& on_download) {
  std::error_code error;
  if (fs::exists(model, error)) return model;
  const auto name = parse_name(model);
  // models/typo.gguf has the form of a hub name, but a private path should not be sent to the hub.
  if (!name || (name->quant.empty() && model.ends_with(".gguf"))) {
    fail(ErrorKind::io,
         "cannot open the model '{}': {}; give a folder, a GGUF file, or a hub name like org/repo", model,
         error ? error.message() : "no such file or folder");
  }
  try {
    return locate_on_hub(*name, need, on_download);
  } catch (const fs::filesystem_error& failure) {
    fail_in_cache(failure);
  }
}

}  // namespace octavo::hub

namespace octavo {

std::filesystem::path pull_model(const std::string& name, const DownloadCallback& on_download) {
  const hub::Name parsed = hub::require_name(name);
  try {
    if (!hub::offline_variable().empty())
      return hub::locate_on_hub(parsed, hub::Need::weights_or_head, on_download);
    hub::Remote remote(parsed.repo);
    return hub::fetch(remote, parsed, hub::Need::weights_or_head, hub::Present::verify, on_download);
  } catch (const std::filesystem::filesystem_error& failure) {
    hub::fail_in_cache(failure);
  }
}

}  // namespace octavo
