#include "formats/hub/locate.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/unicode.h"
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

std::string remedy_for_unknown(const std::string& model) {
  if (model.find(':') != model.npos && !base::has_separator(model))
    return fmt::format("it is not in Ollama's store at {} either; ollama pull gets it",
                       ollama_folder().string());
  return "give a folder, a GGUF file, or a hub name like org/repo";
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
  if (const std::optional<OllamaModel> stored = find_in_ollama(model)) return stored->weights;
  const auto name = parse_name(with_organisation(model));
  if (!name) refuse_missing(model, error, remedy_for_unknown(model));
  try {
    if (!resembles_local_path(*name))
      return locate_on_hub({.name = *name, .need = need, .on_download = on_download, .inspect = inspect});
    if (const auto cached = find_cached(*name, need)) return cached->path;
  } catch (const fs::filesystem_error& failure) {
    fail_in_cache(failure);
  }
  refuse_missing(model, error, fmt::format("check the path, or for the hub's model write hf.co/{}", model));
}

fs::path locate_without_network(const std::string& model) {
  std::error_code error;
  if (const std::string path = base::expand_path(model); fs::exists(path, error)) return path;
  if (const std::optional<OllamaModel> stored = find_in_ollama(model)) return stored->weights;
  const std::optional<Name> name = parse_name(with_organisation(model));
  if (const auto cached = name ? find_cached(*name, Need::weights_or_head) : std::nullopt)
    return cached->path;
  refuse_missing(model, error, "octavo list --all shows the models on this machine");
}

std::optional<OllamaModel> find_in_ollama(const std::string& model) {
  if (std::error_code error; fs::exists(base::expand_path(model), error)) return std::nullopt;
  try {
    if (const auto name = parse_name(model); name && find_cached(*name, Need::tokenizer)) return std::nullopt;
  } catch (const fs::filesystem_error& failure) {
    fail_in_cache(failure);
  }
  return read_ollama_model(model);
}

std::string with_organisation(const std::string& model) {
  const std::string wanted = base::ascii_lower(model.substr(0, model.find_first_of(":@")));
  if (wanted.empty() || wanted.find('/') != wanted.npos) return model;
  std::vector<std::string> matches;
  try {
    for (const RepoCache& cache : RepoCache::all()) {
      if (base::ascii_lower(cache.repo()).ends_with("/" + wanted)) matches.push_back(cache.repo());
    }
  } catch (const fs::filesystem_error&) {
    return model;  // A cache that cannot be read has no short names.
  }
  if (matches.size() > 1)
    fail(ErrorKind::invalid_argument, "{} could mean {}; write one of them in full", model,
         fmt::join(matches, " or "));
  return matches.empty() ? model : matches.front() + model.substr(wanted.size());
}

std::vector<LocalModel> cached_copies(Name name, Need need) {
  const RepoCache cache(name.repo);
  std::set<std::string> files;
  for (const std::string& commit : cache.commits()) files.merge(cache.files(commit));
  std::vector<LocalModel> copies;
  if (const auto copy = find_cached(name, need); copy && fs::is_directory(copy->path))
    copies.push_back({name.text(), copy->path.string()});
  for (const std::string& quant : gguf_quant_names(files)) {
    name.quant = quant;
    if (const auto copy = find_cached(name, need)) copies.push_back({name.text(), copy->path.string()});
  }
  return copies;
}

std::vector<LocalModel> all_cached_copies() {
  std::vector<LocalModel> all;
  try {
    for (const RepoCache& cache : RepoCache::all())
      std::ranges::move(cached_copies({.repo = cache.repo()}, Need::weights), std::back_inserter(all));
  } catch (const fs::filesystem_error& failure) {
    fail_in_cache(failure);
  }
  return all;
}

std::optional<fs::path> find_cached_sibling(const std::string& model, std::string_view suffix) {
  const std::optional<Name> name = parse_name(with_organisation(model));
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
