#include "engine/load/option_reader.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::engine {
namespace {

std::filesystem::path default_cache_dir(const char* name) {
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), std::pair("HOME", ".cache")}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder == '/') return std::filesystem::path(folder) / below / "octavo" / name;
  }
  return {};
}

bool can_write_in(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  return !error && ::access(folder.c_str(), W_OK | X_OK) == 0;
}

}  // namespace

std::optional<std::string> OptionReader::text(const std::string& key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  if (found->second.empty())
    fail(ErrorKind::invalid_argument, "{} is empty; give it a value or leave it out", key);
  return found->second;
}

std::optional<int> OptionReader::number(const std::string& key, int least, int most) const {
  const auto given = text(key);
  if (!given) return std::nullopt;
  int value = 0;
  const auto [end, error] = std::from_chars(given->data(), given->data() + given->size(), value);
  if (error != std::errc() || end != given->data() + given->size() || value < least || value > most) {
    refuse(key, fmt::format("a whole number from {} to {}", least, most));
  }
  return value;
}

std::optional<float> OptionReader::share(const std::string& key) const {
  const auto given = text(key);
  if (!given) return std::nullopt;
  float value = 0;
  const auto [end, error] = std::from_chars(given->data(), given->data() + given->size(), value);
  if (error != std::errc() || end != given->data() + given->size() || !(value >= 0 && value <= 1))
    refuse(key, "a number from 0 to 1");
  return value;
}

std::optional<std::uint64_t> OptionReader::bytes(const std::string& key) const {
  const auto given = text(key);
  if (!given) return std::nullopt;
  double amount = 0;
  const auto [end, error] = std::from_chars(given->data(), given->data() + given->size(), amount);
  std::string unit = base::ascii_lower(given->substr(end - given->data()));
  std::erase(unit, ' ');
  bool known = unit.empty() || unit == "b";
  for (const char* prefix = "kmgt"; !known && *prefix != '\0'; ++prefix) {
    amount *= 1024;
    known = unit[0] == *prefix && (unit.size() == 1 || unit.substr(1) == "b" || unit.substr(1) == "ib");
  }
  if (error != std::errc() || !known || !(amount >= 1 && amount < 0x1p60))
    refuse(key, "a size such as 512M or 4G");
  return static_cast<std::uint64_t>(amount);
}

std::optional<int> OptionReader::choice(const std::string& key,
                                        std::initializer_list<std::string_view> names) const {
  const auto given = text(key);
  if (!given) return std::nullopt;
  const auto* found = std::ranges::find(names, base::ascii_lower(*given));
  if (found == names.end()) refuse(key, fmt::format("{}", fmt::join(names, " or ")));
  return static_cast<int>(found - names.begin());
}

void OptionReader::refuse(const std::string& key, std::string_view expected) const {
  fail(ErrorKind::invalid_argument, "{} is '{}', but must be {}", key, base::printable(values_.at(key)),
       expected);
}

std::filesystem::path OptionReader::cache_folder(const std::string& key, const char* name) const {
  const auto given = values_.find(key);
  if (given == values_.end()) {
    const std::filesystem::path usual = default_cache_dir(name);
    return can_write_in(usual) ? usual : std::filesystem::path();
  }
  if (given->second.empty() || base::ascii_lower(given->second) == "none") return {};
  if (!can_write_in(given->second))
    fail(ErrorKind::io, "cannot write to {}; set {} to another folder, or to none",
         base::printable(given->second), key);
  return given->second;
}

}  // namespace octavo::engine
