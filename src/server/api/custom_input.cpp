#include "server/api/custom_input.h"

#include <algorithm>

#include "base/blanks.h"
#include "base/unicode.h"
#include "formats/json_object.h"
#include "server/broken_text.h"

namespace octavo::server::api {
namespace {

// The length of the byte or the escape that `text` starts with, in a JSON string. It may be more than has
// arrived. A surrogate pair counts as one escape.
std::size_t unit_length(std::string_view text) {
  constexpr std::size_t kUnicodeEscape = 6;
  if (text.front() != '\\') return 1;
  if (!text.starts_with("\\u")) return 2;
  const std::string digits = base::ascii_lower(text.substr(2, 2));
  if (digits < "d8" || digits > "db" || text.size() < kUnicodeEscape) return kUnicodeEscape;
  const bool may_pair = std::string_view("\\u").starts_with(text.substr(kUnicodeEscape, 2));
  return may_pair ? 2 * kUnicodeEscape : kUnicodeEscape;
}

// An escape that JSON does not have stays as it is written.
std::string unescaped(std::string_view escape) {
  std::string literal = '"' + std::string(escape) + '"';
  replace_lone_surrogates(literal);
  const formats::Json json = formats::Json::parse(literal, nullptr, /*allow_exceptions=*/false);
  return json.is_string() ? json.get<std::string>() : std::string(escape);
}

}  // namespace

void CustomInput::read_opening(std::string_view arguments) {
  std::size_t at = 0;
  for (const std::string_view expected : {"{", "\"input\"", ":", "\""}) {
    at = base::skip_blanks(arguments, at);
    const std::string_view given = arguments.substr(at, expected.size());
    if (!expected.starts_with(given)) state_ = State::other_form;
    if (given != expected) return;
    at += expected.size();
  }
  state_ = State::inside;
  read_ = at;
}

std::string CustomInput::new_text(std::string_view arguments) {
  if (state_ == State::before) read_opening(arguments);
  std::string text;
  while (state_ == State::inside && read_ < arguments.size()) {
    const std::string_view rest = arguments.substr(read_);
    const std::size_t length = unit_length(rest);
    if (length > rest.size()) break;
    if (rest.front() == '"') {
      state_ = State::after;
    } else if (length == 1) {
      text += rest.front();
    } else {
      text += unescaped(rest.substr(0, length));
    }
    read_ += length;
  }
  return text;
}

// A model that did not start with the key has put it later, has chosen another name for it, or has written
// something that only the tool can judge.
std::string CustomInput::last_text(std::string_view arguments) const {
  if (state_ != State::other_form) return "";
  const auto object = formats::parse_json_object(arguments);
  if (object && object->empty()) return "";
  if (object && (object->contains(kKey) || object->size() == 1)) {
    const formats::OrderedJson& value = object->contains(kKey) ? object->at(kKey) : object->front();
    if (value.is_string()) return value.get<std::string>();
  }
  return std::string(arguments);
}

}  // namespace octavo::server::api
