#pragma once

#include <filesystem>

namespace octavo::base {

// $XDG_CACHE_HOME, or else ~/.cache. Empty if neither that variable nor HOME holds an absolute path.
std::filesystem::path user_cache_folder();

// Creates the folder if it is missing. Returns whether this process may create files in it.
bool make_writable_folder(const std::filesystem::path& folder);

}  // namespace octavo::base
