#pragma once

#include <string>
#include <string_view>

// Helpers for the regular expressions in a JSON schema. Each `pattern` must be valid UTF-8.
namespace octavo::sampling {

// Escapes every character except printable ASCII. XGrammar applies JSON's string escaping only to a pattern
// in that form.
std::string in_ascii(std::string_view pattern);

// Estimates the pattern's number of characters and groups after expanding counted repeats such as {3,5}.
double unrolled_size(std::string_view pattern);

}  // namespace octavo::sampling
