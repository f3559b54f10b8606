#pragma once

#include <filesystem>
#include <string>

namespace octavo::base {

// The UTF-8 of a file that was saved as UTF-8, UTF-16 or UTF-32, without its byte order mark. Line ends are
// kept. Pipes work too. Anything else is an error that names the file and the first bad byte.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace octavo::base
