#pragma once

#include <string>

namespace octavo::server {

// Each puts U+FFFD in place of what is not Unicode, and returns whether there was any.
bool replace_invalid_utf8(std::string& text);

// `json` is JSON text. JavaScript writes an escape such as \ud83d when a string was cut inside a character.
bool replace_lone_surrogates(std::string& json);

}  // namespace octavo::server
