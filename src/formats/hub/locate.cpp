#include "formats/hub/locate.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/os/user_path.h"
#include "formats/hub/environment.h"
#include "formats/hub/fetch.h"
#include "formats/hub/local_path.h"
#include "formats/hub/repo_cache.h"
#include "formats/hub/selection.h"

namespace octavo::hub {
namespace {

namespace fs = std::filesystem;

// A snapshot that has all of a model's required files.
struct CachedCopy {
  std::string commit;
  fs::path path;
  bool is_current = false;  // It is the commit that the revision had when the hub was last asked.
  // Each optional file is cached too, or is known not to exist. Another tool may have fetched the weights and
  // left out, for example, the chat template.
  bool is_complete = false;
};

std::optional<CachedCopy> copy_in(const RepoCache& cache, const std::string& commit, const Name& name,
                                  Need need) {
  const std::set<std::string> files = cache.files(commit);
  const fs::path snapshot = cache.snapshot(commit);
  Selection selection;
  try {
    selection = select_files(name, files, need);
    if (selection.sharded) read_shard_names(snapshot / kShardIndex, files);
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto is_known = [&](std::string_view file) {
    return files.contains(std::string(file)) || cache.lacks(commit, std::string(file));
  };
  return CachedCopy{
      .commit = commit,
      .path = selection.path_in(snapshot),
      .is_complete = !selection.gguf.empty() ||
                     (std::ranges::all_of(kOptionalFiles, is_known) && is_known("tokenizer.json"))};
}

std::optional<CachedCopy> find_cached(const Name& name, Need need) {
  const RepoCache cache(name.repo);
  const std::string current = cache.commit_of(name.revision_or_main());
  if (current.empty()) return std::nullopt;
  if (auto copy = copy_in(cache, current, name, need)) {
    copy->is_current = true;
    return copy;
  }
  if (!name.revision.empty()) return std::nullopt;
  // The download of another file may have moved the main branch on, and left this one in an older snapshot.
  std::vector<std::string> older = cache.commits();
  for (const auto& ref : cache.refs()) std::erase(older, ref.second);
  for (const std::string& commit : older) {
    if (auto copy = copy_in(cache, commit, name, need)) return copy;
  }
  return std::nullopt;
}

[[noreturn]] void refuse_missing(const std::string& model, std::error_code error, const std::string& remedy) {
  fail(ErrorKind::io, "cannot open the model '{}': {}; {}", model,
       error ? error.message() : "no such file or folder", remedy);
}

fs::path locate_on_hub(FetchPlan plan) {
  const std::optional<CachedCopy> cached = find_cached(plan.name, plan.need);
  const std::string offline = offline_variable();
  if (cached && ((cached->is_current && cached->is_complete) || !offline.empty())) return cached->path;
  if (!offline.empty()) {
    fail(ErrorKind::network,
         "{} is not in the cache at {}, and {} forbids downloading it; unset that variable", plan.name.text(),
         cache_folder().string(), offline);
  }
  if (!cached) return fetch(plan);
  plan.has_fallback = true;
  if (cached->is_current) plan.usable_commit = cached->commit;
  // As in huggingface_hub, the cache serves whatever the hub answers, and also if it cannot be written.
  try {
    return fetch(plan);
  } catch (const Error&) {
    return cached->path;
  } catch (const fs::filesystem_error&) {
    return cached->path;
  }
}

}  // namespace

fs::path locate_model(const std::string& model, Need need, const DownloadCallback& on_download,
                      const Inspection& inspect) {
  std::error_code error;
  const std::string path = base::expand_path(model);
  if (fs::exists(path, error)) return path;
  const auto name = parse_name(model);
  if (!name) refuse_missing(model, error, "give a folder, a GGUF file, or a hub name like org/repo");
  try {
    if (!resembles_local_path(*name))
      return locate_on_hub({.name = *name, .need = need, .on_download = on_download, .inspect = inspect});
    if (const auto cached = find_cached(*name, need)) return cached->path;
  } catch (const fs::filesystem_error& failure) {
    fail_in_cache(failure);
  }
  refuse_missing(model, error, fmt::format("check the path, or for the hub's model write hf.co/{}", model));
}

std::optional<fs::path> find_cached_sibling(const std::string& model, std::string_view suffix) {
  const std::optional<Name> name = parse_name(model);
  if (!name) return std::nullopt;
  try {
    if (const auto cached = find_cached({.repo = name->repo + std::string(suffix)}, Need::weights_or_head))
      return cached->path;
    return std::nullopt;
  } catch (const fs::filesystem_error& failure) {
    fail_in_cache(failure);
  }
}

fs::path update_model(const std::string& model, const DownloadCallback& on_download,
                      const Inspection& inspect) {
  FetchPlan plan{.name = require_name(model),
                 .need = Need::weights_or_head,
                 .on_download = on_download,
                 .inspect = inspect};
  try {
    if (!offline_variable().empty()) return locate_on_hub(plan);
    plan.verifies = true;
    return fetch(plan);
  } catch (const fs::filesystem_error& failure) {
    fail_in_cache(failure);
  }
}

}  // namespace octavo::hub
