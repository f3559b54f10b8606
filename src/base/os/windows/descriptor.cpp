#include "base/os/descriptor.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/os/windows/win32.h"
#include "base/seed.h"

namespace octavo::base {

Descriptor::~Descriptor() {
  if (is_open()) ::CloseHandle(win32::handle_of(*this));
}

std::error_code Descriptor::open_for_appending(const std::filesystem::path& path) {
  Descriptor file = win32::open(path.c_str(), GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT);
  if (!file.is_open()) return win32::last_error();
  *this = std::move(file);
  return win32::error_unless(::SetFilePointerEx(win32::handle_of(*this), {}, nullptr, FILE_END));
}

std::error_code Descriptor::create_beside(Name& name, std::string_view suffix) {
  for (const Name start = name;;) {
    name = start + win32::to_wide(fmt::format(".{:06x}{}", fresh_seed() & 0xffffffU, suffix));
    *this = win32::open(name.c_str(), GENERIC_WRITE, CREATE_NEW);
    if (is_open() || ::GetLastError() != ERROR_FILE_EXISTS) return win32::error_unless(is_open());
  }
}

std::error_code Descriptor::write_all(std::span<const std::byte> bytes) const {
  constexpr std::size_t kLargestWrite = std::size_t{1} << 24U;  // Network drives refuse much more.
  for (DWORD written = 0; !bytes.empty(); bytes = bytes.subspan(written)) {
    const auto size = static_cast<DWORD>(std::min(bytes.size(), kLargestWrite));
    if (!::WriteFile(win32::handle_of(*this), bytes.data(), size, &written, nullptr))
      return win32::last_error();
  }
  return {};
}

std::error_code Descriptor::read_size(std::uint64_t& size) const {
  LARGE_INTEGER bytes{};
  if (!::GetFileSizeEx(win32::handle_of(*this), &bytes)) return win32::last_error();
  size = bytes.QuadPart;
  return {};
}

std::error_code Descriptor::truncate() const {
  HANDLE file = win32::handle_of(*this);
  return win32::error_unless(::SetFilePointerEx(file, {}, nullptr, FILE_BEGIN) && ::SetEndOfFile(file));
}

std::error_code Descriptor::flush_to_disk() const {
  return win32::error_unless(::FlushFileBuffers(win32::handle_of(*this)));
}

// Windows refuses while anyone has either file open, and virus scanners open every new file for a moment.
std::error_code replace_file(const Descriptor::Name& from, const std::filesystem::path& to) {
  constexpr DWORD kLongestWaitMs = 512;
  for (DWORD wait_ms = 1; !::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING); wait_ms *= 2) {
    const bool is_in_use =
        ::GetLastError() == ERROR_ACCESS_DENIED || ::GetLastError() == ERROR_SHARING_VIOLATION;
    if (!is_in_use || wait_ms > kLongestWaitMs) return win32::last_error();
    ::Sleep(wait_ms);
  }
  return {};
}

void delete_file(const Descriptor::Name& name) { ::DeleteFileW(name.c_str()); }

bool is_read_only(const std::filesystem::path& file) {
  return !win32::open(file.c_str(), GENERIC_WRITE, OPEN_EXISTING).is_open() &&
         ::GetLastError() == ERROR_ACCESS_DENIED;
}

}  // namespace octavo::base
