#include "base/os/file_status.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

namespace octavo::base {
namespace {

FileTime to_file_time(timespec time) { return {time.tv_sec, time.tv_nsec}; }

void set_file_times(const std::filesystem::path& path, timespec accessed, timespec modified) {
  const std::array<timespec, 2> times{accessed, modified};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

}  // namespace

std::optional<FileStatus> file_status(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileStatus{.inode = status.st_ino,
                    .size = static_cast<std::uint64_t>(status.st_size),
                    .accessed = to_file_time(status.st_atim),
                    .modified = to_file_time(status.st_mtim),
                    .changed = to_file_time(status.st_ctim)};
}

void set_access_time(const std::filesystem::path& path, FileTime accessed) {
  set_file_times(path, {accessed.seconds, accessed.nanoseconds}, {0, UTIME_OMIT});
}

void touch_with_modification_time(const std::filesystem::path& path, FileTime modified) {
  set_file_times(path, {0, UTIME_NOW}, {modified.seconds, modified.nanoseconds});
}

}  // namespace octavo::base
