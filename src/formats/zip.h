#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string_view>

namespace octavo::formats {

// The members of an uncompressed zip archive, by name, as views into it. A zip library would copy them.
std::map<std::string_view, std::span<const std::byte>> read_zip(std::span<const std::byte> archive,
                                                                std::string_view source);

}  // namespace octavo::formats
