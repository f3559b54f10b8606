#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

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

// The items between commas, trimmed. Empty ones are left out.
inline std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  for (std::size_t first = 0, end = 0; first < text.size(); first = end + 1) {
    end = std::min(text.find(',', first), text.size());
    if (!is_all_blank(text.substr(first, end - first)))
      items.push_back(trimmed(text.substr(first, end - first)));
  }
  return items;
}

}  // namespace octavo::base
