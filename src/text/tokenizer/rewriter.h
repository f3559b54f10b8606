#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer/character_map.h"
#include "text/tokenizer/description.h"
#include "text/tokenizer/regex.h"

namespace octavo::text {

// Runs a list of normalisers or pre-tokenizers.
class Rewriter {
 public:
  explicit Rewriter(const std::vector<TextStep>& steps);

  // Splits `text` into words, none of them empty. `at_start` says that `text` is the start of the whole
  // input.
  std::vector<std::string> words(std::string_view text, bool at_start) const;

  // Rewrites `text` as one string. Only for normalisers, which never split.
  std::string text(std::string_view text) const;

 private:
  struct Step : TextStep {
    std::optional<Regex> regex;
    std::optional<CharacterMap> characters;
  };
  std::vector<Step> steps_;
};

// Undoes TextStep::Kind::map_bytes. A piece with a character outside that mapping is returned unchanged.
std::string unmap_bytes(std::string_view piece);

}  // namespace octavo::text
