#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "formats/hub/http.h"
#include "formats/hub/name.h"

namespace octavo::hub {

struct RemoteFile {
  std::string name;
  std::string hash;  // SHA-256 for a large file, git's SHA-1 for a small one. It names the blob in the cache.
  std::uint64_t size = 0;
};

// A repository on the hub, at the commit that a revision had at construction. Each call makes one attempt.
class Remote {
 public:
  Remote(std::string repo, const std::string& revision);

  const std::string& repo() const { return repo_; }  // In the hub's letter case.
  const std::string& commit() const { return commit_; }
  const std::set<std::string>& files() const { return files_; }  // Only names that are safe as paths.

  RemoteFile describe(const std::string& name);

  // Reads from `first_byte` to the end, or from 0 if the server ignores ranges; `take` is told each offset.
  void read(const RemoteFile& file, std::uint64_t first_byte,
            const std::function<void(std::uint64_t offset, std::string_view bytes)>& take);

 private:
  std::string url_of(const std::string& name) const;
  void check(const Response& response, const std::string& name) const;

  Http http_;
  std::string repo_;
  std::string commit_;
  std::set<std::string> files_;
};

}  // namespace octavo::hub
