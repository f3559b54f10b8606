#include "sampling/pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/unicode.h"

namespace octavo::sampling {

std::string in_ascii(std::string_view pattern) {
  std::string ascii;
  for (; !pattern.empty(); pattern.remove_prefix(base::first_character_bytes(pattern))) {
    const auto code_point = static_cast<std::uint32_t>(base::first_code_point(pattern));
    ascii += code_point >= ' ' && code_point <= '~' ? std::string(1, pattern[0])
             : code_point <= 0xffff                 ? fmt::format("\\u{:04x}", code_point)
                                                    : fmt::format("\\u{{{:x}}}", code_point);
  }
  return ascii;
}

double unrolled_size(std::string_view pattern) {
  std::vector<double> group_starts;  // For each open group, the size at which it began.
  double size = 0;
  double atom_size = 0;  // The size of the character or group that a quantifier would repeat.
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '{') {
      unsigned count = 1;
      for (; at + 1 < pattern.size() && (pattern[at] == '{' || pattern[at] == ',');)
        at = std::from_chars(&pattern[at + 1], pattern.end(), count).ptr - pattern.begin();
      size += atom_size * (std::max(count, 1U) - 1);
      atom_size *= std::max(count, 1U);
    } else if (pattern[at] == ')' && !group_starts.empty()) {
      atom_size = size - group_starts.back();
      group_starts.pop_back();
    } else {
      if (pattern[at] == '(') group_starts.push_back(size);
      for (const bool is_class = pattern[at] == '['; at < pattern.size(); ++at) {
        const bool is_escape = pattern[at] == '\\';
        at += is_escape ? 1 : 0;
        if (!is_class || (!is_escape && pattern[at] == ']')) break;
      }
      size += atom_size = 1;
    }
  }
  return size;
}

}  // namespace octavo::sampling
