#include "text/jinja/text.h"

#include <utf8proc.h>

#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::jinja {
namespace {

Text map_letters(TextView text, utf8proc_int32_t (*map)(utf8proc_int32_t)) {
  Text out(text);
  for (char32_t& letter : out)
    letter = map(static_cast<utf8proc_int32_t>(unmarked(letter))) | (letter & kFromCaller);
  return out;
}

}  // namespace

int CodePointTraits::compare(const char32_t* a, const char32_t* b, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (!eq(a[i], b[i])) return lt(a[i], b[i]) ? -1 : 1;
  }
  return 0;
}

const char32_t* CodePointTraits::find(const char32_t* text, std::size_t count, const char32_t& letter) {
  for (std::size_t i = 0; i < count; ++i) {
    if (eq(text[i], letter)) return text + i;
  }
  return nullptr;
}

Text to_text(std::string_view utf8, char32_t mark) {
  if (const auto bad = base::find_invalid_utf8(utf8)) {
    fail(ErrorKind::invalid_input, "the text '{}' is not UTF-8 at byte {}; convert it to UTF-8",
         base::printable(utf8, 40), *bad);
  }
  Text text;
  text.reserve(utf8.size());
  for (; !utf8.empty(); utf8.remove_prefix(base::first_character_bytes(utf8))) {
    text += base::first_code_point(utf8) | mark;
  }
  return text;
}

std::string to_utf8(TextView text) {
  std::string utf8;
  for (const char32_t letter : text) base::append_utf8(utf8, unmarked(letter));
  return utf8;
}

void append(Text& text, TextView more) {
  if (text.size() + more.size() > kMaxTextLength) fault("a text grows past {} characters", kMaxTextLength);
  text += more;
}

// Python's isspace also accepts the four ASCII separators, 0x1c to 0x1f.
bool is_space(char32_t letter) {
  return base::is_white_space(unmarked(letter)) || (unmarked(letter) >= 0x1c && unmarked(letter) <= 0x1f);
}

Text upper(TextView text) { return map_letters(text, utf8proc_toupper); }

Text lower(TextView text) { return map_letters(text, utf8proc_tolower); }

Text capitalize(TextView text) {
  return text.empty() ? Text() : upper(text.substr(0, 1)) + lower(text.substr(1));
}

TextView strip(TextView text, Ends ends, const Text* letters) {
  const auto is_stripped = [&](char32_t letter) {
    return letters != nullptr ? letters->find(letter) != Text::npos : is_space(letter);
  };
  while (ends != Ends::right && !text.empty() && is_stripped(text.front())) text.remove_prefix(1);
  while (ends != Ends::left && !text.empty() && is_stripped(text.back())) text.remove_suffix(1);
  return text;
}

Text replace(TextView text, TextView from, TextView to, std::int64_t count) {
  Text out;
  std::size_t done = 0;
  for (auto at = text.find(from); at != text.npos && count != 0; --count) {
    append(out, text.substr(done, at - done));
    append(out, to);
    done = at + from.size();
    at = text.find(from, from.empty() ? done + 1 : done);
  }
  append(out, text.substr(done));
  return out;
}

}  // namespace octavo::jinja
