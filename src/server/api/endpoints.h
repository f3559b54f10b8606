#pragma once

#include "server/api/library.h"

namespace octavo::server::api {

// The work that remains once a request has been parsed and validated. It owns everything that it needs,
// except the model.
struct Work {
  enum class Queue { none, runners, loaders };  // Work without a queue runs at once.

  std::function<void(Call&)> run;
  Queue queue = Queue::runners;
  std::optional<StreamProtocol> stream;  // Set if the response is a stream.
};

inline Work immediate_response(Json json) {
  return {.run = [json = std::move(json)](Call& call) { call.respond(json); }, .queue = Work::Queue::none};
}

// An endpoint parses a request, and throws if it is invalid.
using Endpoint = Work(Body& body, const Model& model);
Endpoint chat_completions, count_chat_tokens, completions, responses, count_response_tokens, embeddings;
Endpoint messages, count_tokens, rerank, cohere_rerank;
Endpoint ollama_chat, ollama_generate, ollama_embed, ollama_embedding;
Endpoint llama_completion, llama_infill, llama_props, apply_template, tokenize, detokenize;

struct Models {
  const Settings& settings;
  Catalog& catalog;
  Library& library;
};

// These need no loaded model.
using ModelsEndpoint = Work(Body& body, const Models& models);
ModelsEndpoint list_model_cards, one_model_card;
ModelsEndpoint ollama_version, ollama_tags, ollama_ps, ollama_show, ollama_pull;
ModelsEndpoint ollama_chat_unload, ollama_generate_unload;

// Tells the client which of its texts were cut, if any were.
void report_truncated(const std::vector<int>& indices, Call& call, Json& response);

std::string model_name(Body& body);  // Empty if the request gives none.
Stay read_stay(Body& body);          // Ollama's `keep_alive`, which every route takes.

}  // namespace octavo::server::api
