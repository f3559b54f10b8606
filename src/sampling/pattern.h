#pragma once

#include <string>
#include <string_view>

// The regular expressions of a JSON schema, which are valid UTF-8.
namespace octavo::sampling {

// With all but printable ASCII escaped. Only then does XGrammar mind JSON's quoting.
std::string in_ascii(std::string_view pattern);

// About how many characters and groups it has with its counted repeats written out.
double unrolled_size(std::string_view pattern);

}  // namespace octavo::sampling
