#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "octavo/generation.h"

namespace octavo {

namespace engine {
class Runtime;
}

// An answer that is written in steps of the caller's choosing. Any split of the steps gives the text and the
// bits of one Engine::generate. Nothing is computed between calls.
//
// One thread may use it at a time, and its own callbacks must not use it. It keeps its model loaded.
class Generator {
 public:
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  // Writes up to `tokens` more tokens, and returns the text that is new. That is valid UTF-8, and is empty
  // while a part of a character or of a stop string is held back. Only a step of several tokens can draft.
  std::string_view step(int tokens = 1);

  // The model's logits for the next token. That token is sampled from what the caller leaves in them, and
  // -infinity bans a token. They are empty if the answer is done.
  std::span<float> logits();

  // Writes this token next, and returns the text that is new. A constraint must allow it.
  std::string_view force(Token token);

  bool is_done() const;

  // The answer so far. Like every view that a generator gives, they last until it next writes.
  std::span<const Token> tokens() const;
  std::string_view text() const;

  // Ends the answer, and returns all of it. If it was not done, it counts as cancelled.
  Generation finish();

 private:
  friend class engine::Runtime;
  Generator(const std::shared_ptr<engine::Runtime>& runtime, std::span<const Token> prompt,
            GenerateOptions options);

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace octavo
