#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "base/fail.h"

namespace octavo::jinja {

// What goes wrong while a template is read or rendered. Template turns it into an Error, with the line.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> format, Args&&... args) {
  throw Fault(fmt::format(format, std::forward<Args>(args)...));
}

// A spare bit marks each letter that came from the caller, not from the template. It survives slicing,
// joining and escaping, and no comparison sees it. That is how a message's "<|im_end|>" is known to be mere
// text.
inline constexpr char32_t kQuoted = 0x40000000;

constexpr char32_t plain(char32_t letter) { return letter & ~kQuoted; }

struct LetterTraits : std::char_traits<char32_t> {
  static constexpr bool eq(char32_t a, char32_t b) { return plain(a) == plain(b); }
  static constexpr bool lt(char32_t a, char32_t b) { return plain(a) < plain(b); }
  static int compare(const char32_t* a, const char32_t* b, std::size_t count);
  static const char32_t* find(const char32_t* text, std::size_t count, const char32_t& letter);
};

// Code points, so that lengths and indices are Python's.
using Text = std::basic_string<char32_t, LetterTraits>;
using TextView = std::basic_string_view<char32_t, LetterTraits>;

inline constexpr std::size_t kMaxTextLetters = std::size_t{1} << 26U;

// `mark` is 0 or kQuoted.
Text to_text(std::string_view utf8, char32_t mark = 0);
std::string to_utf8(TextView text);

// Appends, up to kMaxTextLetters.
void append(Text& text, TextView more);

bool is_space(char32_t letter);
Text upper(TextView text);
Text lower(TextView text);
Text capitalize(TextView text);

// Takes white space off the ends, or any of `letters` if that is not null.
TextView strip(TextView text, bool left, bool right, const Text* letters = nullptr);

// A negative `most` replaces all.
Text replace(TextView text, TextView from, TextView to, std::int64_t most);

}  // namespace octavo::jinja
