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
    const auto letter = static_cast<std::uint32_t>(base::first_code_point(pattern));
    ascii += letter >= ' ' && letter <= '~' ? std::string(1, pattern[0])
             : letter <= 0xffff             ? fmt::format("\\u{:04x}", letter)
                                            : fmt::format("\\u{{{:x}}}", letter);
  }
  return ascii;
}

double unrolled_size(std::string_view pattern) {
  std::vector<double> starts;  // the size so far, where each open group began
  double size = 0;
  double last = 0;  // of the character or group that a repeat would apply to
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '{') {
      unsigned count = 1;
      for (; at + 1 < pattern.size() && (pattern[at] == '{' || pattern[at] == ',');)
        at = std::from_chars(&pattern[at + 1], pattern.end(), count).ptr - pattern.begin();
      size += last * (std::max(count, 1U) - 1);
      last *= std::max(count, 1U);
    } else if (pattern[at] == ')' && !starts.empty()) {
      last = size - starts.back();
      starts.pop_back();
    } else {
      if (pattern[at] == '(') starts.push_back(size);
      for (const bool is_class = pattern[at] == '['; at < pattern.size(); ++at) {
        const bool is_escape = pattern[at] == '\\';
        at += is_escape ? 1 : 0;
        if (!is_class || (!is_escape && pattern[at] == ']')) break;
      }
      size += last = 1;
    }
  }
  return size;
}

}  // namespace octavo::sampling
