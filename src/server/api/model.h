#pragma once

#include <ctime>

#include "octavo/engine.h"
#include "server/api/field.h"
#include "server/api/item_store.h"
#include "text/reply/traits.h"

namespace octavo::server::api {

// The model that is served, and what the server knows of it. Threads share it.
struct Model {
  Model(Engine& engine, const Settings& settings);

  Json card() const;  // The model's entry in /v1/models.

  // Tokenising stops after this many tokens. A prompt's limit is above the context, so the refusal of one
  // that is somewhat too long can give its exact length.
  std::size_t prompt_limit() const;
  std::size_t request_limit() const;  // For all of a request's prompts together, and for /tokenize.

  // Returns the result of tokenising within `limit`, or refuses the prompt if there is none.
  std::vector<Token> within(std::optional<std::vector<Token>> tokens, std::size_t limit) const;
  void check_length(std::span<const Token> prompt) const;  // Refuses one that leaves no room for an answer.

  std::vector<Token> read_tokens(const Field& list) const;

  // Reads prompts from a text, a list of token ids, or a list of either.
  std::vector<std::vector<Token>> read_prompts(const Field& field) const;

  Engine& engine;
  const Tokenizer& tokenizer;
  std::string name;
  reply::TemplateTraits traits;
  std::time_t loaded = std::time(nullptr);
  mutable ItemStore items;
};

}  // namespace octavo::server::api
