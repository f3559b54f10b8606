// /tokenize and /detokenize, with the fields of both llama-server and vLLM.

#include "server/api/conversation.h"

namespace octavo::server::api {

Work tokenize(Body& body, const Model& model) {
  body.accept_unused({"model"});
  body.forbid({"with_pieces", "return_token_strs"}, "send each token to /detokenize");
  std::vector<Token> tokens;
  if (body["messages"]) {
    tokens = read_chat(body).tokenize(body, model);
  } else {
    const std::string& text = body[body["prompt"] ? "prompt" : body["text"] ? "text" : "content"].string();
    const bool as_prompt = body["add_special"].boolean_or(body["add_special_tokens"].boolean_or(false));
    const std::size_t limit = model.request_limit();
    tokens = model.within(as_prompt ? model.tokenizer.encode_prompt_within(text, limit)
                                    : model.tokenizer.encode_within(text, limit),
                          limit);
  }
  return immediate_response(
      {{"tokens", tokens}, {"count", tokens.size()}, {"max_model_len", model.engine.context()}});
}

Work detokenize(Body& body, const Model& model) {
  body.accept_unused({"model"});
  const std::string text = model.tokenizer.decode(model.read_tokens(body["tokens"]));
  return immediate_response({{"content", text}, {"prompt", text}});
}

}  // namespace octavo::server::api
