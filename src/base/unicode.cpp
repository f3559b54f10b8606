#include "base/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

namespace octavo::base {

std::size_t first_character_bytes(std::string_view text) {
  return std::clamp<std::size_t>(std::countl_one(static_cast<unsigned char>(text[0])), 1, text.size());
}

char32_t first_code_point(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
  return code_point;
}

std::size_t first_grapheme_bytes(std::string_view text) {
  utf8proc_int32_t state = 0;
  const auto at = [&](std::size_t offset) {
    return static_cast<utf8proc_int32_t>(first_code_point(text.substr(offset)));
  };
  std::size_t last = 0, end = first_character_bytes(text);
  while (end < text.size() && !utf8proc_grapheme_break_stateful(at(last), at(end), &state))
    last = std::exchange(end, end + first_character_bytes(text.substr(end)));
  return end;
}

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return byte >> 6U != 2; });
}

void append_utf8(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto count = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), count);
}

int terminal_columns(char32_t code_point) {
  return utf8proc_charwidth(static_cast<utf8proc_int32_t>(code_point));
}

bool is_white_space(char32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
  return (code_point >= '\t' && code_point <= '\r') || code_point == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_word_character(char32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC;
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string ascii_upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return upper;
}

char32_t lower_case(char32_t code_point) {
  return utf8proc_tolower(static_cast<utf8proc_int32_t>(code_point));
}

std::string lower_case(std::string_view text) {
  std::string lower;
  for (; !text.empty(); text.remove_prefix(first_character_bytes(text))) {
    const char32_t letter = first_code_point(text);
    append_utf8(lower, lower_case(letter));
    if (letter == U'İ') lower += "\u0307";  // The only letter whose lower case is two characters.
  }
  return lower;
}

std::string normalise(std::string_view text, NormalForm form) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return std::string(text);
  const int options =
      UTF8PROC_STABLE |
      (form == NormalForm::nfc || form == NormalForm::nfkc ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (form == NormalForm::nfkc || form == NormalForm::nfkd ? UTF8PROC_COMPAT : 0);
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                 &mapped, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (size < 0) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(size)};
}

}  // namespace octavo::base
