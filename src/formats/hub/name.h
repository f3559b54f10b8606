#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace octavo::hub {

struct Name {
  std::string repo;   // org/repo. It is safe in a URL and in a file name.
  std::string quant;  // The quantisation after the colon, such as Q8_0, or empty.

  std::string text() const { return quant.empty() ? repo : repo + ":" + quant; }
};

// Accepts org/repo and org/repo:QUANT, with or without https://huggingface.co/ before them.
std::optional<Name> parse_name(std::string_view text);

// Like parse_name, but throws if `text` is not a hub name.
Name require_name(std::string_view text);

bool is_hex(std::string_view text, std::size_t digits);

// Whether a file name from a server stays below the folder that it is joined to.
bool is_safe_file_name(std::string_view name);

}  // namespace octavo::hub
