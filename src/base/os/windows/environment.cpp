#include "base/os/environment.h"

#include "base/os/windows/win32.h"

namespace octavo::base {

std::optional<std::string> find_variable(const char* name) {
  const std::wstring wide_name = win32::to_wide(name);
  std::wstring value(::GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
  if (value.empty()) return std::nullopt;
  value.resize(::GetEnvironmentVariableW(wide_name.c_str(), value.data(), static_cast<DWORD>(value.size())));
  return win32::to_utf8(value);
}

// As for huggingface_hub and Ollama, HOME does not count.
std::string home_folder_of(const std::string& user) { return user.empty() ? variable("USERPROFILE") : ""; }

}  // namespace octavo::base
