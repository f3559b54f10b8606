#include "base/os/file_status.h"

#include <fmt/core.h>

#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

// Windows counts these from the year 1601.
using Ticks = std::chrono::duration<LONGLONG, std::ratio<1, 10'000'000>>;
constexpr Ticks kUnixEpoch = std::chrono::seconds(11'644'473'600);

Descriptor open_for_status(const std::filesystem::path& path, DWORD access = FILE_READ_ATTRIBUTES) {
  return win32::open(path.c_str(), access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

}  // namespace

std::optional<std::string> file_versions(std::span<const std::filesystem::path> files) {
  std::string versions;
  for (const std::filesystem::path& path : files) {
    const Descriptor file = open_for_status(path);
    BY_HANDLE_FILE_INFORMATION status{};
    FILE_BASIC_INFO times{};
    if (!file.is_open() || !::GetFileInformationByHandle(win32::handle_of(file), &status) ||
        !::GetFileInformationByHandleEx(win32::handle_of(file), FileBasicInfo, &times, sizeof(times)))
      return std::nullopt;
    versions +=
        fmt::format("{}.{} {}.{} {} {};", status.nFileIndexHigh, status.nFileIndexLow, status.nFileSizeHigh,
                    status.nFileSizeLow, times.LastWriteTime.QuadPart, times.ChangeTime.QuadPart);
  }
  return versions;
}

FileTime last_use(const std::filesystem::path& path) {
  const Descriptor file = open_for_status(path);
  FILE_BASIC_INFO times{};
  if (!file.is_open() ||
      !::GetFileInformationByHandleEx(win32::handle_of(file), FileBasicInfo, &times, sizeof(times)))
    return {};
  return FileTime(Ticks(times.LastWriteTime.QuadPart) - kUnixEpoch);
}

void set_last_use(const std::filesystem::path& path, FileTime time) {
  const Descriptor file = open_for_status(path, FILE_WRITE_ATTRIBUTES);
  FILE_BASIC_INFO times{};  // A field of zero stays as it is.
  times.LastWriteTime.QuadPart = (std::chrono::floor<Ticks>(time.time_since_epoch()) + kUnixEpoch).count();
  if (file.is_open())
    ::SetFileInformationByHandle(win32::handle_of(file), FileBasicInfo, &times, sizeof(times));
}

WriteWatch::WriteWatch(const std::filesystem::path& path)
    : path_(path), file_(open_for_status(path)), first_stamp_(stamp()) {}

WriteWatch::Stamp WriteWatch::stamp() const {
  BY_HANDLE_FILE_INFORMATION status{};
  if (!file_.is_open() || !::GetFileInformationByHandle(win32::handle_of(file_), &status)) return {};
  return {status.nFileSizeLow, status.ftLastWriteTime.dwHighDateTime, status.ftLastWriteTime.dwLowDateTime};
}

}  // namespace octavo::base
