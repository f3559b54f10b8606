#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <system_error>

namespace octavo::base {

// Calls `visit` with the name of each entry of `folder` but "." and "..", in no fixed order. A folder that
// cannot be listed counts as empty. `visit` may delete files. This exists because libstdc++'s
// directory_iterator ends the process when an allocation fails.
void for_each_file_name(const std::filesystem::path& folder,
                        const std::function<void(std::string_view)>& visit);

// Whether `folder` exists and this process may create files in it.
bool is_writable_folder(const std::filesystem::path& folder);

// Creates the folder if it is missing. Returns whether this process may create files in it.
inline bool make_writable_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  return !error && is_writable_folder(folder);
}

// Whether a write failed because of a full disk, a quota or a limit on the size of files.
bool is_out_of_space(std::error_code error);

}  // namespace octavo::base
