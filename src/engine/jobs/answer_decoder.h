#pragma once

#include "engine/jobs/vocabulary.h"
#include "sampling/answer_text.h"

namespace octavo::engine {

// Turns an answer's tokens into the text that its reader gets, and finds where it stops.
class AnswerDecoder {
 public:
  // `options` and `vocabulary` must outlive it.
  AnswerDecoder(const GenerateOptions& options, const Vocabulary& vocabulary, std::span<const Token> prompt,
                std::size_t expected_bytes);

  // Returns true if a stop string has appeared.
  bool add(Token token);

  void finish() { text_.finish(); }
  const sampling::AnswerText& text() const { return text_; }

 private:
  bool is_shown(Token token) const;

  const GenerateOptions& options_;
  const Vocabulary& vocabulary_;
  bool drops_first_space_;
  sampling::AnswerText text_;
  bool has_grammar_;
};

}  // namespace octavo::engine
