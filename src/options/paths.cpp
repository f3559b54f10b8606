#include "options/paths.h"

#include <algorithm>
#include <array>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::options {
namespace {

constexpr auto kWaysToSayNo = std::to_array<std::string_view>(
    {"none", "no", "off", "false", "0", "null", "nil", "undefined", "disable", "disabled"});
constexpr auto kWaysToSayYes =
    std::to_array<std::string_view>({"yes", "on", "true", "enable", "enabled", "auto", "default"});

std::string as_word(std::string_view value) { return base::ascii_lower(base::trimmed(value)); }

bool is_number_or_size(std::string_view word) {
  constexpr auto kUnits = std::to_array<std::string_view>(
      {"", "b", "k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib", "t", "tb", "tib"});
  const std::size_t unit = std::min(word.find_first_not_of("0123456789. "), word.size());
  return word.front() >= '0' && word.front() <= '9' && std::ranges::count(kUnits, word.substr(unit)) > 0;
}

}  // namespace

bool means_none(std::string_view value) { return std::ranges::count(kWaysToSayNo, as_word(value)) > 0; }

std::filesystem::path folder_to_write(std::string_view key, const std::string& value) {
  const std::string word = as_word(value);
  if (word.empty() || means_none(word)) return {};
  const bool is_flag = word.starts_with('-');  // The flag before it lacked its value.
  const bool is_address = word.find("://") != word.npos;
  if (std::ranges::count(kWaysToSayYes, word) > 0 || is_number_or_size(word) || is_flag) {
    fail(ErrorKind::invalid_argument,
         "{0} is '{1}', but must be a folder or none; for a folder of that name, write ./{1}", key,
         base::printable(value));
  }
  if (is_address || value.find('\0') != value.npos)
    fail(ErrorKind::invalid_argument, "{} is '{}', but must be a local folder or none", key,
         base::printable(value));
  return base::expand_path(value);
}

}  // namespace octavo::options
