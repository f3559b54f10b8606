#pragma once

#include <algorithm>
#include <string>
#include <string_view>

// White space as JSON defines it.
namespace octavo::base {

inline constexpr std::string_view kBlank = " \t\r\n";

inline bool is_blank(char byte) { return kBlank.find(byte) != kBlank.npos; }

// The offset of the first other byte at or after `from`, or the text's size.
inline std::size_t skip_blanks(std::string_view text, std::size_t from = 0) {
  return std::min(text.find_first_not_of(kBlank, from), text.size());
}

inline bool is_all_blank(std::string_view text) { return skip_blanks(text) == text.size(); }

inline std::string trimmed(std::string_view text) {
  text.remove_prefix(skip_blanks(text));
  return std::string(text.substr(0, text.find_last_not_of(kBlank) + 1));
}

}  // namespace octavo::base
