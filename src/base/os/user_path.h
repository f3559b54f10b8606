#pragma once

#include <string>

namespace octavo::base {

// Does for a path what a shell would have done, where none has: in a config file, in chat, or after
// "--flag=". A leading ~ or ~user becomes that home folder. A whole component $NAME or ${NAME} becomes that
// variable, unless the path exists as it is written. Throws if the home folder or a variable is unknown.
std::string expand_path(const std::string& path);

}  // namespace octavo::base
