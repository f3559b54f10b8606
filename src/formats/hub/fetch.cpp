#include "formats/hub/fetch.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/file_lock.h"
#include "formats/hub/checksum.h"
#include "formats/hub/download.h"
#include "formats/hub/repo_cache.h"
#include "formats/hub/retry.h"
#include "formats/hub/selection.h"

namespace octavo::hub {
namespace {

namespace fs = std::filesystem;

template <class Attempt>
auto ask_hub(const FetchPlan& plan, const std::string& subject, const Attempt& attempt) {
  return plan.has_fallback ? attempt() : Retries(subject, plan.on_download).run(attempt);
}

Remote open_remote(const FetchPlan& plan) {
  const auto at = [&](const std::string& revision) {
    return ask_hub(plan, plan.name.repo, [&] { return Remote(plan.name.repo, revision); });
  };
  Remote remote = at(plan.name.revision_or_main());
  if (plan.usable_commit.empty() || remote.commit() == plan.usable_commit) return remote;
  return at(plan.usable_commit);
}

void fetch_file(const FetchPlan& plan, Remote& remote, const RepoCache& cache, const std::string& name) {
  const fs::path path = cache.snapshot(remote.commit()) / name;
  const bool existed = fs::exists(path);
  if (existed && !plan.verifies) return;
  const RemoteFile file = ask_hub(plan, name, [&] { return remote.describe(name); });
  if (existed && is_intact(path, file)) return;
  if ((existed || fs::is_symlink(path)) && !cache.is_download(path)) {
    fail(ErrorKind::io, "{} is not the hub's file, and may be your own; move it away, and try again",
         path.string());
  }

  // Reports the file before locking, so the user sees what is awaited if another process holds the lock.
  if (plan.on_download && !fs::exists(cache.blob(file.hash))) plan.on_download({name, 0, file.size});
  const base::FileLock lock(cache.locks() / (file.hash + ".lock"));
  if (!existed && fs::exists(path)) return;
  if (!is_intact(cache.blob(file.hash), file))
    download_blob(remote, file, cache.blob(file.hash), plan.on_download);
  cache.link(remote.commit(), name, file.hash);
}

}  // namespace

fs::path fetch(const FetchPlan& plan) {
  Remote remote = open_remote(plan);
  const Selection selection = select_files(plan.name, remote.files(), plan.need);
  const RepoCache cache(remote.repo());
  const fs::path snapshot = cache.snapshot(remote.commit());
  const auto fetch_all = [&](const auto& files) {
    for (const std::string& file : files) fetch_file(plan, remote, cache, file);
  };
  fetch_all(selection.settings);
  if (selection.gguf.empty()) {
    const auto mark_if_lacking = [&](std::string_view file) {
      if (!remote.files().contains(std::string(file))) cache.mark_lacking(remote.commit(), std::string(file));
    };
    std::ranges::for_each(kOptionalFiles, mark_if_lacking);
    mark_if_lacking("tokenizer.json");
    if (plan.inspect && plan.usable_commit.empty()) plan.inspect(snapshot);
  }
  fetch_all(selection.weights);
  if (selection.sharded) fetch_all(read_shard_names(snapshot / kShardIndex, remote.files()));
  // This comes last, so that a failed update leaves the old commit in use.
  cache.set_commit_of(plan.name.revision_or_main(), remote.commit());
  return selection.path_in(snapshot);
}

}  // namespace octavo::hub
