#include "cli/private_cache.h"

#include <fmt/core.h>

#include "base/os/environment.h"
#include "base/os/folder.h"
#include "base/seed.h"

namespace octavo::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLockSuffix = ".lock";

fs::path lock_of(fs::path folder) { return folder += kLockSuffix; }

void remove_with_lock(const fs::path& folder) {
  std::error_code error;
  fs::remove_all(folder, error);
  if (!error) fs::remove(lock_of(folder), error);
}

}  // namespace

PrivateCache::PrivateCache() {
  const fs::path parent = base::user_cache_folder() / "octavo/servers";
  if (!parent.is_absolute() || !base::make_writable_folder(parent)) return;
  std::error_code error;
  fs::permissions(parent, fs::perms::owner_all, error);
  if (error) return;
  // This lock keeps another process from taking a new folder for an abandoned one before it is locked.
  const base::FileLock tidying(parent / "tidying");
  base::for_each_file_name(parent, [&](std::string_view name) {
    if (name.ends_with(kLockSuffix) && !base::FileLock::is_held(parent / name))
      remove_with_lock((parent / name).replace_extension());
  });
  folder_ = parent / fmt::format("{:016x}", base::fresh_seed());
  lock_.emplace(lock_of(folder_));
}

PrivateCache::~PrivateCache() {
  if (lock_) remove_with_lock(folder_);
}

}  // namespace octavo::cli
