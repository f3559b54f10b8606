#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "base/os/descriptor.h"

namespace octavo::base {

// A text that changes whenever one of the files is written or replaced, even if its size and modification
// time are put back. It follows symbolic links, and is empty if a file cannot be reached.
std::optional<std::string> file_versions(std::span<const std::filesystem::path> files);

// A file's or a folder's modification time, in which the caches record its last use. MinGW's
// std::filesystem would round it to a second. A file that cannot be reached has the epoch, and keeps its
// time.
using FileTime = std::chrono::system_clock::time_point;
FileTime last_use(const std::filesystem::path& path);
void set_last_use(const std::filesystem::path& path, FileTime time = std::chrono::system_clock::now());

inline std::time_t to_time_t(std::filesystem::file_time_type time) {
  using namespace std::chrono;
#ifdef _MSVC_STL_VERSION
  return system_clock::to_time_t(floor<seconds>(clock_cast<system_clock>(time)));
#else
  return system_clock::to_time_t(floor<seconds>(file_clock::to_sys(time)));
#endif
}

// Notices when a file is written in place, which changes what a mapping of it reads. Deleting the file, or
// renaming another one over it, does not count.
class WriteWatch {
 public:
  explicit WriteWatch(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  bool was_written() const { return stamp() != first_stamp_; }

 private:
  using Stamp = std::array<std::int64_t, 3>;

  Stamp stamp() const;

  std::filesystem::path path_;
  Descriptor file_;
  Stamp first_stamp_;
};

}  // namespace octavo::base
