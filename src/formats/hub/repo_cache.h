#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace octavo::hub {

// One repository's folder in the Hugging Face cache:
//   models--ORG--REPO/blobs/HASH                  the contents
//   models--ORG--REPO/snapshots/COMMIT/FILE       links to blobs
//   models--ORG--REPO/refs/REVISION               the commit of a branch or a tag
//   models--ORG--REPO/.no_exist/COMMIT/FILE       marks a file that the commit lacks
//   models--ORG--REPO/trees/COMMIT.json           huggingface_hub's list of the commit's files
//   models--ORG--REPO/.moved/COMMIT/FILE          Octavo's record of a blob that it could not link to
//   .locks/models--ORG--REPO/HASH.lock
class RepoCache {
 public:
  // Hub names ignore letter case, so this reuses an existing folder whose name differs only in case.
  explicit RepoCache(const std::string& repo);

  static std::vector<RepoCache> all();  // Sorted by name.

  std::string repo() const;
  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path locks() const { return folder_.parent_path() / ".locks" / folder_.filename(); }

  std::string commit_of(const std::string& revision) const;  // Empty if none is recorded.
  std::map<std::string, std::string> refs() const;           // The commit of each recorded branch and tag.
  std::vector<std::string> commits() const;  // Of all snapshots, from the newest to the oldest.

  // Lists a snapshot's files, without links whose blob is gone.
  std::set<std::string> files(const std::string& commit) const;

  bool is_link_to_blob(const std::filesystem::path& entry) const;

  // Whether an entry of a snapshot is such a link, or a file that `link` moved there and that is unchanged.
  // Anything else may be the user's own.
  bool is_download(const std::filesystem::path& entry) const;

  // Whether the hub is known to have no such file in that commit.
  bool lacks(const std::string& commit, const std::string& file) const;

  void link(const std::string& commit, const std::string& file, const std::string& hash) const;
  void mark_lacking(const std::string& commit, const std::string& file) const;
  void set_commit_of(const std::string& revision, const std::string& commit) const;

 private:
  RepoCache() = default;

  std::filesystem::path record_of_move(const std::filesystem::path& entry) const;

  std::filesystem::path folder_;
};

// A folder's entries, sorted; none if it is missing.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

// The files and links at any depth below a folder, sorted. Links to folders are listed, and not followed.
std::vector<std::filesystem::path> entries_below(const std::filesystem::path& folder);

// Turns a failure inside the cache into an Error with a remedy.
[[noreturn]] void fail_in_cache(const std::filesystem::filesystem_error& error);

}  // namespace octavo::hub
