#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace octavo::formats {

// Lists the members of an uncompressed zip archive by name. Their contents are views into `archive`, so
// tensors in a mapped file are never copied.
std::map<std::string, std::span<const std::byte>> read_zip(std::span<const std::byte> archive,
                                                           std::string_view source);

}  // namespace octavo::formats
