#pragma once

#include <optional>
#include <string_view>

// The chat page, whose files are built into the program.
namespace octavo::server {

struct PageFile {
  const char* content_type;
  std::string_view text;
};

std::optional<PageFile> find_page_file(std::string_view path);

// The Content-Security-Policy: the page may load its own files, show the pictures that it holds as data URLs
// and call its own server, and nothing else.
inline constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

}  // namespace octavo::server
