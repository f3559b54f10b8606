// /tokenize, /detokenize and /apply-template, with the fields of both llama-server and vLLM.

#include "base/text_file.h"
#include "server/api/chat_request.h"

namespace octavo::server::api {

Work tokenize(Body& body, const Model& model) {
  body.forbid({"return_token_strs"}, "set with_pieces");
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
  Json list = tokens;
  if (body["with_pieces"].boolean_or(false)) {
    for (Json& item : list) {
      const std::string_view bytes = model.tokenizer.bytes(item);
      item = {{"id", item},
              {"piece", base::is_utf8(bytes) ? Json(bytes)
                                             : Json(std::vector<std::uint8_t>(bytes.begin(), bytes.end()))}};
    }
  }
  return immediate_response(
      {{"tokens", std::move(list)}, {"count", tokens.size()}, {"max_model_len", model.engine.context()}});
}

Work apply_template(Body& body, const Model& model) {
  return immediate_response({{"prompt", model.tokenizer.decode(read_chat(body).tokenize(body, model))}});
}

Work detokenize(Body& body, const Model& model) {
  const std::string text = model.tokenizer.decode(model.read_tokens(body["tokens"]));
  return immediate_response({{"content", text}, {"prompt", text}});
}

}  // namespace octavo::server::api
