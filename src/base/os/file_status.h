#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace octavo::base {

// A text that changes whenever one of the files is written or replaced, even if its size and modification
// time are put back. It follows symbolic links, and is empty if a file cannot be reached.
std::optional<std::string> file_versions(std::span<const std::filesystem::path> files);

}  // namespace octavo::base
