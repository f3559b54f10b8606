#include "server/broken_text.h"

#include <charconv>
#include <string_view>

#include "base/text_file.h"

namespace octavo::server {
namespace {

constexpr std::size_t kEscapeBytes = 6;  // As in \ud83d.

enum class Surrogate { none, high, low };

// The half of a surrogate pair whose escape `text` starts with.
Surrogate surrogate_at(std::string_view text) {
  if (text.size() < kEscapeBytes || !text.starts_with("\\u")) return Surrogate::none;
  unsigned unit = 0;
  std::from_chars(text.data() + 2, text.data() + kEscapeBytes, unit, 16);
  if (unit < 0xD800 || unit > 0xDFFF) return Surrogate::none;
  return unit < 0xDC00 ? Surrogate::high : Surrogate::low;
}

}  // namespace

bool replace_invalid_utf8(std::string& text) {
  std::string mended;
  std::string_view rest = text;
  while (const auto bad = base::find_invalid_utf8(rest)) {
    mended.append(rest.substr(0, *bad)).append("\uFFFD");
    rest.remove_prefix(*bad + 1);
    // The continuation bytes belong to the same broken character.
    while (!rest.empty() && (static_cast<unsigned char>(rest.front()) & 0xC0U) == 0x80) rest.remove_prefix(1);
  }
  if (mended.empty()) return false;
  text = std::move(mended.append(rest));
  return true;
}

bool replace_lone_surrogates(std::string& json) {
  bool found = false;
  for (std::size_t at = json.find('\\'); at != json.npos; at = json.find('\\', at + 2)) {
    const std::string_view rest = std::string_view(json).substr(at);
    const Surrogate half = surrogate_at(rest);
    if (half == Surrogate::high && surrogate_at(rest.substr(kEscapeBytes)) == Surrogate::low) {
      at += kEscapeBytes;
    } else if (half != Surrogate::none) {
      json.replace(at, kEscapeBytes, "\\ufffd");
      found = true;
    }
  }
  return found;
}

}  // namespace octavo::server
