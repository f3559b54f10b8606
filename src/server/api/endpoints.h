#pragma once

#include "server/api/model.h"

namespace octavo::server::api {

// The work that remains once a request has been parsed and validated. It owns everything that it needs,
// except the model.
struct Work {
  std::function<void(Call&)> run;
  bool needs_model = true;  // If true, it is queued for a runner thread. Otherwise it runs at once.
  std::optional<StreamProtocol> stream;  // Set if the response is a stream.
};

inline Work immediate_response(Json json) {
  return {.run = [json = std::move(json)](Call& call) { call.respond(json); }, .needs_model = false};
}

// An endpoint parses a request, and throws if it is invalid.
using Endpoint = Work(Body& body, const Model& model);
Endpoint chat_completions, completions, responses, messages, count_tokens, embeddings, tokenize, detokenize;

}  // namespace octavo::server::api
