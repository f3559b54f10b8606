#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

namespace octavo::formats {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;  // Keeps the order of keys, and is slow for large objects.

inline constexpr int kMaxJsonDepth = 200;
inline constexpr int kMaxOrderedKeys = 20000;

// `source` names the text in errors, which are of kind bad_file.
Json parse_json(std::string_view text, std::string_view source);
OrderedJson parse_ordered_json(std::string_view text, std::string_view source);

// Python writes Infinity for an infinite number, which JSON has no word for. With `reads_infinity` that word
// becomes a vast number, also within a string.
Json read_json_file(const std::filesystem::path& path, bool reads_infinity = false);

}  // namespace octavo::formats
