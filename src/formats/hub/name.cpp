#include "formats/hub/name.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::hub {
namespace {

constexpr std::size_t kMaxNamePart = 96;  // The hub's own limit.

// The cache joins the parts with "--", so the hub forbids that inside them.
bool is_name_part(std::string_view part) {
  const auto edge = [](char c) { return c == '.' || c == '-'; };
  return !part.empty() && part.size() <= kMaxNamePart && !edge(part.front()) && !edge(part.back()) &&
         base::ascii_lower(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == part.npos &&
         part.find("--") == part.npos && part.find("..") == part.npos;
}

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
  for (const std::string_view prefix : {"https://", "huggingface.co/", "hf.co/"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  Name name;
  if (const auto colon = text.find(':'); colon != text.npos) {
    name.quant = text.substr(colon + 1);
    if (!is_safe_file_name(name.quant)) return std::nullopt;
    text = text.substr(0, colon);
  }
  const auto slash = text.find('/');
  if (slash == text.npos || !is_name_part(text.substr(0, slash)) || !is_name_part(text.substr(slash + 1))) {
    return std::nullopt;
  }
  name.repo = text;
  return name;
}

Name require_name(std::string_view text) {
  if (auto name = parse_name(text)) return *name;
  fail(ErrorKind::invalid_argument, "'{}' is not a hub name; write org/repo or org/repo:Q8_0",
       base::printable(text));
}

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool is_safe_file_name(std::string_view name) {
  if (std::any_of(name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == '\\'; }))
    return false;
  const std::string wrapped = fmt::format("/{}/", name);
  return wrapped.find("//") == name.npos && wrapped.find("/./") == name.npos &&
         wrapped.find("/../") == name.npos;
}

}  // namespace octavo::hub
