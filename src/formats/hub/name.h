#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace octavo::hub {

struct Name {
  std::string repo;   // org/repo, safe in a URL and in a file name
  std::string quant;  // what follows the colon, or empty

  std::string text() const { return quant.empty() ? repo : repo + ":" + quant; }
};

// Takes org/repo and org/repo:QUANT, also after the hub's address as a browser shows it.
std::optional<Name> parse_name(std::string_view text);

// As parse_name, with an error for anything else.
Name require_name(std::string_view text);

bool is_hex(std::string_view text, std::size_t digits);

// Whether a file name from a server stays below the folder that it is joined to.
bool is_safe_file_name(std::string_view name);

}  // namespace octavo::hub
