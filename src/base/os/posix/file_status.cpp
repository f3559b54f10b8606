#include "base/os/file_status.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace octavo::base {

std::optional<std::string> file_versions(std::span<const std::filesystem::path> files) {
  std::string versions;
  for (const std::filesystem::path& file : files) {
    struct stat status {};
    if (::stat(file.c_str(), &status) != 0) return std::nullopt;
    versions += fmt::format("{} {} {}.{} {}.{};", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                            status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return versions;
}

FileTime last_use(const std::filesystem::path& path) {
  using namespace std::chrono;
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  return FileTime(seconds(status.st_mtim.tv_sec) +
                  floor<FileTime::duration>(nanoseconds(status.st_mtim.tv_nsec)));
}

void set_last_use(const std::filesystem::path& path, FileTime time) {
  std::error_code ignored;
  std::filesystem::last_write_time(path, std::chrono::file_clock::from_sys(time), ignored);
}

WriteWatch::WriteWatch(const std::filesystem::path& path)
    : path_(path), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), first_stamp_(stamp()) {}

WriteWatch::Stamp WriteWatch::stamp() const {
  struct stat status {};
  if (::fstat(file_.number(), &status) != 0) return {};
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace octavo::base
