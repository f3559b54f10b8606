// The fields that turn thinking on or off, limit it or hide it. Every API takes those of all the others.

#include "server/api/chat_request.h"

namespace octavo::server::api {

void ChatRequest::read_effort(const Field& effort) {
  if (!effort) return;
  variables["reasoning_effort"] = effort.one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
  variables["enable_thinking"] = effort.string() != "none";
}

// The fields are those of OpenAI, Anthropic, OpenRouter, DeepSeek, Ollama, Qwen, vLLM and llama-server.
void ChatRequest::read_thinking(Body& body) {
  const Field reasoning = body["reasoning"], think = body["think"], block = body["thinking"];
  read_effort(reasoning["effort"]);
  if (think.is_string()) read_effort(think);
  for (const Field& given : {reasoning["enabled"], think, body["enable_thinking"]}) {
    if (given && !given.is_string()) variables["enable_thinking"] = given.boolean();
  }
  if (const Field type = block["type"]) variables["enable_thinking"] = type.string() != "disabled";
  read_effort(body["reasoning_effort"]);
  if (const Field given = body["chat_template_kwargs"]) variables.update(given.object());

  for (const Field& budget : {block["budget_tokens"], reasoning["max_tokens"], body["reasoning_budget"],
                              body["reasoning_budget_tokens"], body["thinking_budget"],
                              body["thinking_budget_tokens"], body["thinking_token_budget"]}) {
    if (budget) thinking_budget = budget.integer(-1);
  }
  if (const Field display = block["display"]) hides_thinking = display.is("omitted");
  if (const Field exclude = reasoning["exclude"]) hides_thinking = exclude.boolean();
  if (const Field include = body["include_reasoning"]) hides_thinking = !include.boolean();
}

}  // namespace octavo::server::api
