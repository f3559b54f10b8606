#pragma once

#include <optional>

#include "octavo/generation.h"
#include "octavo/tokenizer.h"

namespace octavo::server::api {

// A gap in a text, and other files that help to fill it.
struct Gap {
  struct File {
    std::string name, text;
  };

  std::string before, after;
  std::vector<File> files;
};

// The tokens with which a model was trained to fill in the middle of a text.
class InfillFormat {
 public:
  // Nothing if the vocabulary lacks them.
  static std::optional<InfillFormat> find(const Tokenizer& tokenizer, int vocabulary_size);

  // Special tokens' names in the texts stay text.
  std::vector<Token> prompt(const Gap& gap, const Tokenizer& tokenizer) const;

  // Makes the answer end where the model starts another file or another gap.
  void add_stops(GenerateOptions& options, const Tokenizer& tokenizer) const;

 private:
  void add_files(const Gap& gap, const Tokenizer& tokenizer, std::vector<Token>& tokens) const;

  Token prefix_ = 0, suffix_ = 0;
  std::optional<Token> middle_;  // Without it the suffix comes first, as in Codestral.
  std::optional<Token> repository_, file_, end_;
};

}  // namespace octavo::server::api
