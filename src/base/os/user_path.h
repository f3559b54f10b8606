#pragma once

#include <string>
#include <string_view>

namespace octavo::base {

// Whether it has a slash, or on Windows a backslash.
bool has_separator(std::string_view path);

// Does for a path what a shell would have done, where none has: in a config file, in chat, or after
// "--flag=". A leading ~ or ~user becomes that home folder. A whole component $NAME or ${NAME} becomes that
// variable, unless the path exists as it is written. Throws if the home folder or a variable is unknown.
std::string expand_path(const std::string& path);

}  // namespace octavo::base
