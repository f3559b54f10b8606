#include "base/os/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/os/stream.h"

namespace octavo::base {

FileLock::FileLock(const std::filesystem::path& path) {
  // The users of a group that shares the folder must all be able to open the file, whatever their umask.
  constexpr mode_t kGroupWritable = 0664;
  constexpr int kFlags = O_CREAT | O_CLOEXEC | O_NOFOLLOW;
  std::filesystem::create_directories(path.parent_path());
  int number = ::open(path.c_str(), O_RDWR | kFlags, kGroupWritable);
  // Another user's file may be read-only, which is enough for a lock on a local disk.
  if (number < 0 && errno == EACCES) number = ::open(path.c_str(), O_RDONLY | kFlags, kGroupWritable);
  if (number < 0) throw std::filesystem::filesystem_error("cannot lock", path, last_system_error());
  descriptor_ = Descriptor(number);
  ::fchmod(number, kGroupWritable);
  while (::flock(number, LOCK_EX) != 0) {
    // Some network file systems have no locks, or none for a reader. A lock only saves work, so go on
    // without.
    if (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP || errno == EBADF) return;
    if (errno != EINTR) throw std::filesystem::filesystem_error("cannot lock", path, last_system_error());
  }
}

bool FileLock::is_held(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file.is_open() && ::flock(file.number(), LOCK_SH | LOCK_NB) != 0;
}

}  // namespace octavo::base
