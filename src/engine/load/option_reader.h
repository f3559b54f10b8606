#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace octavo::engine {

using OptionValues = std::map<std::string, std::string>;

inline constexpr int kMaxTokens = 1 << 30;

// Each call gives nothing for an absent key, and refuses a wrong value by saying what is expected.
class OptionReader {
 public:
  explicit OptionReader(OptionValues values) : values_(std::move(values)) {}

  const OptionValues& values() const { return values_; }

  std::optional<std::string> text(const std::string& key) const;
  std::optional<int> number(const std::string& key, int least, int most) const;
  std::optional<float> share(const std::string& key) const;  // from 0 to 1
  std::optional<std::uint64_t> bytes(const std::string& key) const;

  // A folder that can be written, or nothing for "none". The default is ~/.cache/octavo/`name`, if that can.
  std::filesystem::path cache_folder(const std::string& key, const char* name) const;

  // The index of the value among `names`, which are in lower case.
  std::optional<int> choice(const std::string& key, std::initializer_list<std::string_view> names) const;

  [[noreturn]] void refuse(const std::string& key, std::string_view expected) const;

 private:
  OptionValues values_;
};

}  // namespace octavo::engine
