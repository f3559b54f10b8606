#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>

// The facts about a file that std::filesystem does not give.
namespace octavo::base {

// A time since the start of 1970.
struct FileTime {
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;

  auto operator<=>(const FileTime&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

struct FileStatus {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  FileTime accessed;
  FileTime modified;
  FileTime changed;  // The last change to the contents or the metadata. No program can set it.
};

// Follows symbolic links. Empty if the file cannot be reached.
std::optional<FileStatus> file_status(const std::filesystem::path& path);

// These two do nothing to a file that may not be changed.
void set_access_time(const std::filesystem::path& path, FileTime accessed);
void touch_with_modification_time(const std::filesystem::path& path, FileTime modified);  // Accessed now.

}  // namespace octavo::base
