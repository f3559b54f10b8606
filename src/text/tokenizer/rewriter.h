#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer/description.h"
#include "text/tokenizer/regex.h"

namespace octavo::text {

// Runs a list of normalisers or pre-tokenizers.
class Rewriter {
 public:
  explicit Rewriter(const std::vector<TextStep>& steps);

  // The words that `text` becomes; none is empty. `at_start` says that nothing comes before it in the input.
  std::vector<std::string> words(std::string_view text, bool at_start) const;

  // For a list that never splits.
  std::string text(std::string_view text) const;

 private:
  struct Step : TextStep {
    std::optional<Regex> regex;
  };
  std::vector<Step> steps_;
};

// Undoes TextStep::Kind::map_bytes. A piece with any other character stays as it is.
std::string unmap_bytes(std::string_view piece);

}  // namespace octavo::text
