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

std::string Name::text() const {
  return repo + (revision.empty() ? "" : "@" + revision) + (quant.empty() ? "" : ":" + quant);
}

std::optional<Name> parse_name(std::string_view text) {
  Name name;
  for (const std::string_view prefix :
       {"https://huggingface.co/", "https://hf.co/", "huggingface.co/", "hf.co/", "hf://"}) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    name.names_the_hub = true;
  }
  for (auto mark = text.find_last_of(":@"); mark != text.npos; mark = text.find_last_of(":@")) {
    std::string& part = text[mark] == '@' ? name.revision : name.quant;
    if (!part.empty() || !is_safe_file_name(text.substr(mark + 1))) return std::nullopt;
    part = text.substr(mark + 1);
    text = text.substr(0, mark);
  }
  if (const std::string lower = base::ascii_lower(name.revision); is_commit(lower)) name.revision = lower;
  const auto slash = text.find('/');
  if (slash == text.npos || !is_name_part(text.substr(0, slash)) || !is_name_part(text.substr(slash + 1))) {
    return std::nullopt;
  }
  name.repo = text;
  return name;
}

Name require_name(std::string_view text) {
  if (auto name = parse_name(text)) return *name;
  fail(ErrorKind::invalid_argument,
       "'{}' is not a hub name; write org/repo, org/repo:Q8_0 or org/repo@revision", base::printable(text));
}

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool is_safe_file_name(std::string_view name) {
  if (std::any_of(name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == '\\'; }))
    return false;
  // On Windows, C:name would replace the folder that it is appended to.
  if (name.size() > 1 && name[1] == ':') return false;
  const std::string wrapped = fmt::format("/{}/", name);
  return wrapped.find("//") == name.npos && wrapped.find("/./") == name.npos &&
         wrapped.find("/../") == name.npos;
}

}  // namespace octavo::hub
