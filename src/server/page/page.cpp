#include "server/page/page.h"

#include <array>
#include <utility>

namespace octavo::server {
namespace {

constexpr auto kFiles = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "page_files.inc"
});

const char* content_type(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

}  // namespace

std::optional<PageFile> find_page_file(std::string_view path) {
  if (path == "/") path = "/index.html";
  for (const auto& [name, text] : kFiles) {
    if (path.starts_with('/') && path.substr(1) == name) return PageFile{content_type(name), text};
  }
  return std::nullopt;
}

}  // namespace octavo::server
