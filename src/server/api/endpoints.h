#pragma once

#include "server/api/model.h"

namespace octavo::server::api {

// What is left to do once a request has been read and found good. It owns all that it needs but the model.
struct Work {
  std::function<void(Call&)> run;
  bool needs_model = true;  // so it waits its turn
  bool streams = false;
};

inline Work answered(Json json) {
  return {[json = std::move(json)](Call& call) { call.respond(json); }, false};
}

// Each throws if the request is bad.
using Endpoint = Work(Body& body, const Model& model);
Endpoint chat_completions, completions, responses, messages, count_tokens, embeddings, tokenize, detokenize;

}  // namespace octavo::server::api
