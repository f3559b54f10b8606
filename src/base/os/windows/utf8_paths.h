#pragma once

// GCC 12's library writes a path as UTF-8, but reads narrow text as Latin-1. With that compiler, the build
// includes this first in every file.

#include <filesystem>

template <>
inline auto std::filesystem::path::_S_convert<char>(const char* first, const char* last) {
  return __detail::__wstr_from_utf8(std::string_view(first, last));
}
