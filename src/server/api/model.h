#pragma once

#include "chat/request.h"
#include "server/api/catalog.h"
#include "server/api/field.h"
#include "server/api/infill.h"
#include "server/api/item_store.h"

namespace octavo::server::api {

// A loaded model, and what the server knows of it. Threads share it.
struct Model {
  Model(Engine loaded, ListingPtr listing, const Settings& settings, ItemStore& items);

  std::string settings_in_effect() const;  // For the log.
  std::uint64_t memory_bytes() const;      // The weights, and the most that the KV cache may take.

  // Tokenising stops after this many tokens. A prompt's limit is above the context, so the refusal of one
  // that is somewhat too long can give its exact length.
  std::size_t prompt_limit() const;
  std::size_t request_limit() const;  // For all of a request's prompts together, and for /tokenize.

  // Returns the result of tokenising within `limit`, or refuses the prompt if there is none.
  std::vector<Token> within(std::optional<std::vector<Token>> tokens, std::size_t limit) const;
  void check_length(std::span<const Token> prompt) const;  // Refuses one that leaves no room for an answer.

  void check_count(const Field& prompts) const;  // Refuses a list with too many prompts.
  std::vector<Token> read_tokens(const Field& list) const;

  // Reads a prompt, or a list of prompts. Each is a text, or a list of token ids and texts with some ids.
  std::vector<std::vector<Token>> read_prompts(const Field& field) const;

  // Also adds the format's stop strings to `options`. It refuses a model that has no such format.
  std::vector<Token> infill_prompt(const Gap& gap, GenerateOptions& options) const;

  mutable Engine engine;
  const Tokenizer& tokenizer;
  ListingPtr listing;
  const std::string& name;
  const Settings& settings;
  ItemStore& items;
  const Json info;     // Engine::info at the load.
  const Json presets;  // The parameters of its Modelfile.
  chat::Format format;
  std::optional<InfillFormat> infill;

 private:
  std::vector<Token> read_prompt(const Field& field) const;
};

}  // namespace octavo::server::api
