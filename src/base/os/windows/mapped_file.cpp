#include "base/os/mapped_file.h"

#include "base/fail.h"
#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

[[noreturn]] void fail_to_map(const std::filesystem::path& path,
                              std::error_code error = win32::last_error()) {
  fail(error == std::errc::not_enough_memory ? ErrorKind::out_of_memory : ErrorKind::io, "cannot open {}: {}",
       path.string(), error.message());
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  if (std::error_code error; std::filesystem::is_directory(path, error))
    fail_to_map(path, std::make_error_code(std::errc::is_a_directory));
  const Descriptor file = win32::open(path.c_str(), GENERIC_READ, OPEN_EXISTING);
  if (!file.is_open()) fail_to_map(path);
  if (::GetFileType(win32::handle_of(file)) != FILE_TYPE_DISK)
    fail(ErrorKind::io, "cannot open {}: it is a pipe or a device; save it as a file first", path.string());
  std::uint64_t size = 0;
  if (const std::error_code error = file.read_size(size)) fail_to_map(path, error);
  if (size == 0) return;
  HANDLE section = ::CreateFileMappingW(win32::handle_of(file), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (section == nullptr) fail_to_map(path);
  const Descriptor closed_after(::HandleToLong(section));  // The view keeps the section alive.
  const void* address = ::MapViewOfFile(section, FILE_MAP_READ, 0, 0, 0);
  if (address == nullptr) fail_to_map(path);
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::UnmapViewOfFile(bytes_.data());
}

void MappedFile::populate() const {
  WIN32_MEMORY_RANGE_ENTRY range{const_cast<std::byte*>(bytes_.data()), bytes_.size()};
  ::PrefetchVirtualMemory(::GetCurrentProcess(), 1, &range, 0);
}

// Unlocking pages that are not locked takes them out of the working set.
void MappedFile::evict_pages(std::span<const std::byte> range) {
  ::VirtualUnlock(const_cast<std::byte*>(range.data()), range.size());
}

void evict_mappings_in(const std::filesystem::path& /*folder*/) {}

}  // namespace octavo::base
