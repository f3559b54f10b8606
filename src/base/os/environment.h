#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace octavo::base {

// Its value in UTF-8, or nullopt if it is not set.
std::optional<std::string> find_variable(const char* name);

// Empty if it is not set.
inline std::string variable(const char* name) { return find_variable(name).value_or(""); }

// An empty `user` is the current one. The result is empty if there is no such user.
std::string home_folder_of(const std::string& user);

// $XDG_CACHE_HOME, or else ~/.cache on Linux, ~/Library/Caches on macOS and %LOCALAPPDATA% on Windows. Empty
// if the variables hold no absolute path.
std::filesystem::path user_cache_folder();

}  // namespace octavo::base
