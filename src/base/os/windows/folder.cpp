#include "base/os/folder.h"

#include <memory>

#include "base/os/windows/win32.h"

namespace octavo::base {

void for_each_file_name(const std::filesystem::path& folder,
                        const std::function<void(std::string_view)>& visit) {
  if (folder.empty()) return;
  WIN32_FIND_DATAW entry{};
  HANDLE first = ::FindFirstFileW((folder / "*").c_str(), &entry);
  if (first == INVALID_HANDLE_VALUE) return;
  const std::unique_ptr<void, decltype(&::FindClose)> listing(first, ::FindClose);
  do {
    const std::string name = win32::to_utf8(entry.cFileName);
    if (name != "." && name != "..") visit(name);
  } while (::FindNextFileW(listing.get(), &entry));
}

bool is_writable_folder(const std::filesystem::path& folder) {
  std::error_code error;
  return std::filesystem::is_directory(folder, error) &&
         win32::open(folder.c_str(), FILE_ADD_FILE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS).is_open();
}

bool is_out_of_space(std::error_code error) {
  constexpr int kDiskQuotaExceeded = 1295;  // MinGW's headers lack it.
  if (error.category() != std::system_category()) return error == std::errc::no_space_on_device;
  return error.value() == ERROR_DISK_FULL || error.value() == ERROR_HANDLE_DISK_FULL ||
         error.value() == kDiskQuotaExceeded || error.value() == ERROR_FILE_TOO_LARGE;
}

}  // namespace octavo::base
