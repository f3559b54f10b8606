#include "base/os/file_status.h"

#include <fmt/core.h>

#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

Descriptor open_for_status(const std::filesystem::path& path) {
  return win32::open(path.c_str(), FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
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

WriteWatch::WriteWatch(const std::filesystem::path& path)
    : path_(path), file_(open_for_status(path)), first_stamp_(stamp()) {}

WriteWatch::Stamp WriteWatch::stamp() const {
  BY_HANDLE_FILE_INFORMATION status{};
  if (!file_.is_open() || !::GetFileInformationByHandle(win32::handle_of(file_), &status)) return {};
  return {status.nFileSizeLow, status.ftLastWriteTime.dwHighDateTime, status.ftLastWriteTime.dwLowDateTime};
}

}  // namespace octavo::base
