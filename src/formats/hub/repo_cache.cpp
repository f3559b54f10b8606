#include "formats/hub/repo_cache.h"

#include <algorithm>
#include <fstream>
#include <random>

#include "base/fail.h"
#include "base/os/append_file.h"
#include "base/os/file_status.h"
#include "base/os/folder.h"
#include "base/unicode.h"
#include "formats/hub/environment.h"
#include "formats/hub/name.h"
#include "formats/json.h"

namespace octavo::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderPrefix = "models--";

}  // namespace

RepoCache::RepoCache(const std::string& repo) {
  const auto slash = repo.find('/');
  folder_ =
      cache_folder() / fmt::format("{}{}--{}", kFolderPrefix, repo.substr(0, slash), repo.substr(slash + 1));
  if (fs::exists(folder_)) return;
  for (const RepoCache& other : all()) {
    if (base::ascii_lower(other.repo()) == base::ascii_lower(repo)) folder_ = other.folder_;
  }
}

std::vector<RepoCache> RepoCache::all() {
  std::vector<RepoCache> caches;
  for (const fs::path& folder : entries_of(cache_folder())) {
    if (!folder.filename().string().starts_with(kFolderPrefix) || !fs::is_directory(folder)) continue;
    RepoCache cache;
    cache.folder_ = folder;
    caches.push_back(cache);
  }
  return caches;
}

std::string RepoCache::repo() const {
  std::string repo = folder_.filename().string().substr(kFolderPrefix.size());
  if (const auto at = repo.find("--"); at != repo.npos) repo.replace(at, 2, "/");
  return repo;
}

std::string RepoCache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  std::string commit;
  if (const fs::path ref = folder_ / "refs" / revision; fs::is_regular_file(ref))
    std::ifstream(ref) >> commit;
  return is_safe_file_name(commit) ? commit : std::string();
}

std::map<std::string, std::string> RepoCache::refs() const {
  std::map<std::string, std::string> refs;
  for (const fs::path& ref : entries_below(folder_ / "refs")) {
    const std::string revision = ref.lexically_relative(folder_ / "refs").generic_string();
    refs[revision] = commit_of(revision);
  }
  return refs;
}

std::vector<std::string> RepoCache::commits() const {
  std::vector<fs::path> snapshots = entries_of(folder_ / "snapshots");
  std::erase_if(snapshots, [](const fs::path& path) { return !fs::is_directory(path); });
  std::ranges::sort(snapshots, std::greater(),
                    [](const fs::path& path) { return fs::last_write_time(path); });
  std::vector<std::string> commits;
  commits.reserve(snapshots.size());
  for (const fs::path& path : snapshots) commits.push_back(path.filename().string());
  return commits;
}

std::set<std::string> RepoCache::files(const std::string& commit) const {
  std::set<std::string> files;
  const fs::path root = snapshot(commit);
  for (const fs::path& entry : entries_below(root)) {
    std::error_code error;
    if (fs::is_regular_file(entry, error)) files.insert(entry.lexically_relative(root).generic_string());
  }
  return files;
}

bool RepoCache::is_link_to_blob(const fs::path& entry) const {
  if (!fs::is_symlink(entry)) return false;
  // The blob may be a link itself, so only its folder is resolved.
  const fs::path target = entry.parent_path() / fs::read_symlink(entry);
  std::error_code error;
  return fs::weakly_canonical(target.parent_path(), error) == fs::weakly_canonical(folder_ / "blobs");
}

fs::path RepoCache::record_of_move(const fs::path& entry) const {
  return folder_ / ".moved" / entry.lexically_relative(folder_ / "snapshots");
}

bool RepoCache::is_download(const fs::path& entry) const {
  if (is_link_to_blob(entry)) return true;
  std::ifstream record(record_of_move(entry));
  std::string version;
  return std::getline(record, version) && version == base::file_versions({&entry, 1});
}

bool RepoCache::lacks(const std::string& commit, const std::string& file) const {
  if (fs::exists(folder_ / ".no_exist" / commit / file)) return true;
  std::ifstream stream(folder_ / "trees" / (commit + ".json"));
  const auto tree = formats::Json::parse(stream, nullptr, /*allow_exceptions=*/false);
  return tree.contains("format_version") && tree["format_version"] == 1 && tree.contains("files") &&
         !tree["files"].contains(file);
}

void RepoCache::link(const std::string& commit, const std::string& file, const std::string& hash) const {
  const fs::path path = snapshot(commit) / file;
  fs::create_directories(path.parent_path());
  fs::remove(path);
  std::error_code error;
  fs::create_symlink(blob(hash).lexically_relative(path.parent_path()), path, error);
  if (!error) return;
  // Windows, exFAT and some shared drives give no symbolic links. huggingface_hub then moves the blob too.
  fs::rename(blob(hash), path);
  fs::create_directories(record_of_move(path).parent_path());
  std::ofstream(record_of_move(path)) << base::file_versions({&path, 1}).value_or("");
}

// The mark only saves a request, so a read-only cache does without it.
void RepoCache::mark_lacking(const std::string& commit, const std::string& file) const {
  const fs::path mark = folder_ / ".no_exist" / commit / file;
  std::error_code error;
  fs::create_directories(mark.parent_path(), error);
  const std::ofstream created(mark);
}

void RepoCache::set_commit_of(const std::string& revision, const std::string& commit) const {
  if (is_commit(revision) || commit_of(revision) == commit) return;
  const fs::path path = folder_ / "refs" / revision;
  fs::create_directories(path.parent_path());
  base::AppendFile ref(folder_ / fmt::format("ref.{:08x}.incomplete", std::random_device()()));
  ref.append(commit);  // No newline: huggingface_hub would read it as part of the commit.
  ref.publish_as(path);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  if (!fs::is_directory(folder)) return {};
  std::vector<fs::path> entries(fs::directory_iterator(folder), fs::directory_iterator{});
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::vector<fs::path> entries_below(const fs::path& folder) {
  if (!fs::is_directory(folder)) return {};
  std::vector<fs::path> entries;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !entry.is_directory()) entries.push_back(entry.path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

void fail_in_cache(const fs::filesystem_error& error) {
  fail(ErrorKind::io, "cannot use {} in the model cache: {}; {}", error.path1().string(),
       error.code().message(),
       base::is_out_of_space(error.code())
           ? "make room on the disk and try again, or set HF_HOME to a folder on another disk"
           : "set HF_HOME to a folder that you may write to");
}

}  // namespace octavo::hub
