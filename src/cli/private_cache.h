#pragma once

#include <filesystem>
#include <optional>

#include "base/os/file_lock.h"

namespace octavo::cli {

// A folder in the user's cache that lasts only as long as this object, and that only the user can read.
// Making one deletes those that killed processes have left behind.
class PrivateCache {
 public:
  PrivateCache();
  PrivateCache(const PrivateCache&) = delete;
  PrivateCache& operator=(const PrivateCache&) = delete;
  ~PrivateCache();

  const std::filesystem::path& folder() const { return folder_; }  // Empty if the cache cannot be written.

 private:
  std::filesystem::path folder_;
  std::optional<base::FileLock> lock_;
};

}  // namespace octavo::cli
