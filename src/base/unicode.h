#pragma once

#include <string>
#include <string_view>

namespace octavo::base {

// For these three, `text` must be valid UTF-8 and not empty.
std::size_t first_grapheme_bytes(std::string_view text);
std::size_t first_character_bytes(std::string_view text);
char32_t first_code_point(std::string_view text);

std::size_t count_characters(std::string_view text);

void append_utf8(std::string& text, char32_t code_point);

bool is_white_space(char32_t code_point);
bool is_word_character(char32_t code_point);  // What \w matches in a regular expression.

int terminal_columns(char32_t code_point);  // 0, 1 or 2.

std::string ascii_lower(std::string_view text);
std::string ascii_upper(std::string_view text);

char32_t lower_case(char32_t code_point);
std::string lower_case(std::string_view text);  // Character by character.

enum class NormalForm { nfc, nfkc, nfd, nfkd };
std::string normalise(std::string_view text, NormalForm form);

}  // namespace octavo::base
