#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "base/fail.h"

namespace octavo::jinja {

// An error in parsing or rendering a template. Template converts it to an Error that names the line.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> format, Args&&... args) {
  throw Fault(fmt::format(format, std::forward<Args>(args)...));
}

// This spare bit marks each code point that came from the caller and not from the template. It survives
// slicing, joining and escaping, and comparisons ignore it. It is how "<|im_end|>" inside a message is
// tokenised as plain text and never as a control token, and it is why Octavo has a Jinja engine of its own.
inline constexpr char32_t kFromCaller = 0x40000000;

constexpr char32_t unmarked(char32_t letter) { return letter & ~kFromCaller; }

struct CodePointTraits : std::char_traits<char32_t> {
  static constexpr bool eq(char32_t a, char32_t b) { return unmarked(a) == unmarked(b); }
  static constexpr bool lt(char32_t a, char32_t b) { return unmarked(a) < unmarked(b); }
  static int compare(const char32_t* a, const char32_t* b, std::size_t count);
  static const char32_t* find(const char32_t* text, std::size_t count, const char32_t& letter);
};

// Strings hold code points, so that lengths and indices are the same as in Python.
using Text = std::basic_string<char32_t, CodePointTraits>;
using TextView = std::basic_string_view<char32_t, CodePointTraits>;

inline constexpr std::size_t kMaxTextLength = std::size_t{1} << 26U;

// Decodes UTF-8, and sets `mark` on each code point. It is 0 or kFromCaller.
Text to_text(std::string_view utf8, char32_t mark = 0);
std::string to_utf8(TextView text);

// Appends, or throws a Fault if the text would grow past kMaxTextLength.
void append(Text& text, TextView more);

bool is_space(char32_t letter);
Text upper(TextView text);
Text lower(TextView text);
Text capitalize(TextView text);

enum class Ends { left, right, both };

// Strips white space from the chosen ends, or the characters in `letters` if that is not null.
TextView strip(TextView text, Ends ends, const Text* letters = nullptr);

inline constexpr std::int64_t kUnlimited = -1;  // As in Python, any negative count means no limit.

// Replaces the first `count` occurrences of `from`.
Text replace(TextView text, TextView from, TextView to, std::int64_t count = kUnlimited);

}  // namespace octavo::jinja
