#pragma once

#include <string>
#include <string_view>

namespace octavo::sampling::schema {

// The pattern of a string's "format". It is empty for an unknown format, which is only an annotation.
std::string format_pattern(std::string_view format);

}  // namespace octavo::sampling::schema
