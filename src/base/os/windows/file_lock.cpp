#include "base/os/file_lock.h"

#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

// huggingface_hub locks the first byte too.
bool lock_first_byte(const Descriptor& file, DWORD flags) {
  OVERLAPPED start{};
  return ::LockFileEx(win32::handle_of(file), flags, 0, 1, 0, &start) != 0;
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path) {
  std::filesystem::create_directories(path.parent_path());
  descriptor_ = win32::open(path.c_str(), GENERIC_READ, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT);
  if (!descriptor_.is_open())
    throw std::filesystem::filesystem_error("cannot lock", path, win32::last_error());
  // Some network drives have no locks. A lock only saves work, so go on without.
  lock_first_byte(descriptor_, LOCKFILE_EXCLUSIVE_LOCK);
}

bool FileLock::is_held(const std::filesystem::path& path) {
  const Descriptor file = win32::open(path.c_str(), GENERIC_READ, OPEN_EXISTING);
  return file.is_open() && !lock_first_byte(file, LOCKFILE_FAIL_IMMEDIATELY);
}

}  // namespace octavo::base
