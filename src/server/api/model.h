#pragma once

#include <ctime>

#include "octavo/engine.h"
#include "server/api/field.h"
#include "text/reply/syntax.h"

namespace octavo::server::api {

// The model that is served, and what the server knows of it. Threads share it.
struct Model {
  Model(Engine& engine, const Settings& settings);

  Json card() const;  // The model's entry in /v1/models.

  std::vector<Token> read_tokens(const Field& list) const;

  // Reads prompts from a text, a list of token ids, or a list of either.
  std::vector<std::vector<Token>> read_prompts(const Field& field) const;

  Engine& engine;
  const Tokenizer& tokenizer;
  std::string name;
  reply::TemplateTraits traits;
  std::time_t loaded = std::time(nullptr);
};

}  // namespace octavo::server::api
