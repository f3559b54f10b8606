#pragma once

#include <string_view>

namespace octavo::formats {

// Throws if `bytes` are what a failed download leaves in a file's place: nothing, a Git LFS pointer or a web
// page. `source` names the file.
void refuse_failed_download(std::string_view bytes, std::string_view source);

}  // namespace octavo::formats
