#pragma once

#include <windows.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "base/os/descriptor.h"

// What the files of this folder share.
namespace octavo::base::win32 {

std::wstring to_wide(std::string_view utf8);
std::string to_utf8(std::wstring_view wide);

inline std::error_code last_error() { return {static_cast<int>(::GetLastError()), std::system_category()}; }
inline std::error_code error_unless(BOOL succeeded) { return succeeded ? std::error_code() : last_error(); }

inline HANDLE handle_of(const Descriptor& descriptor) { return ::LongToHandle(descriptor.number()); }

// Others may read, write, rename and delete the file meanwhile, as on POSIX systems.
Descriptor open(const wchar_t* path, DWORD access, DWORD creation, DWORD flags = FILE_ATTRIBUTE_NORMAL);

}  // namespace octavo::base::win32
