#include "base/os/shared_library.h"

#include "base/os/environment.h"
#include "base/os/windows/win32.h"

namespace octavo::base {

namespace {

constexpr DWORD kLongestPath = 32768;

// Windows's own search would look in the working folder before PATH.
std::filesystem::path locate(const std::filesystem::path& path) {
  if (path.has_parent_path()) return std::filesystem::absolute(path).make_preferred();
  std::wstring found(kLongestPath, L'\0');
  const std::wstring folders = win32::to_wide(variable("PATH"));
  if (folders.empty() || ::GetModuleHandleW(path.c_str()) != nullptr) return path;
  found.resize(::SearchPathW(folders.c_str(), path.c_str(), nullptr, kLongestPath, found.data(), nullptr));
  return found.empty() ? path : std::filesystem::path(found);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::filesystem::path& path) {
  const std::filesystem::path located = locate(path);
  // The libraries that it needs may lie beside it.
  const DWORD beside = located.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
  handle_ = ::LoadLibraryExW(located.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside);
  const std::error_code error = win32::last_error();
  if (!is_open()) error_ = path.string() + ": " + error.message();
}

std::string SharedLibrary::file_name(const std::string& name) { return name + ".dll"; }

void* SharedLibrary::find(const char* symbol) const {
  return is_open() ? reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), symbol))
                   : nullptr;
}

// Each import names its library, so there is no global scope.
std::filesystem::path library_with_global_symbol(const char* /*symbol*/) { return {}; }

std::filesystem::path own_folder() {
  HMODULE module = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       reinterpret_cast<LPCWSTR>(&own_folder), &module);
  std::wstring path(kLongestPath, L'\0');
  path.resize(::GetModuleFileNameW(module, path.data(), kLongestPath));
  return std::filesystem::path(path).parent_path();
}

}  // namespace octavo::base
