// The requests of OpenAI's /v1/chat/completions and /v1/completions.

#include "server/api/choices.h"
#include "server/api/conversation.h"

namespace octavo::server::api {
namespace {

constexpr int kMaxSamples = 128;
constexpr int kMaxAlternatives = GenerateOptions::kMaxTopLogprobs;

Message read_message(const Field& field) {
  const std::string& role =
      field.required()["role"].one_of({"system", "developer", "user", "assistant", "tool", "function"});
  // Few templates know "developer", the newer name for "system", or "function", the older name for "tool".
  Message message{role == "developer" ? "system" : role == "function" ? "tool" : role};
  if (role != "assistant") field["content"].required();
  if (field["function_call"] || field["audio"])
    field.refuse("has function_call or audio, which are not supported; use tool_calls and text");
  message.content = read_content(field["content"]) + field["refusal"].string_or("");
  message.reasoning =
      (field["reasoning_content"] ? field["reasoning_content"] : field["reasoning"]).string_or("");
  message.tool_call_id = field["tool_call_id"].string_or("");
  message.name = field["name"].string_or("");
  for (const Field& call : field["tool_calls"].items()) {
    const Field function = call.required()["function"];
    message.tool_calls.push_back({call["id"].string_or(""), function.required()["name"].string(),
                                  read_arguments(function["arguments"])});
  }
  return message;
}

Task read_completion_task(Body& body, const Model& model) {
  Task task = read_task(body, model);
  for (const char* key : {"n_predict", "max_tokens", "max_completion_tokens"})
    read_max_tokens(body[key], task);
  read_stops(body["stop"], task);
  if (const Field samples = body["n"]) task.samples = samples.integer(1, kMaxSamples);
  return task;
}

// Besides OpenAI's response_format.json_schema.schema, this accepts llama-server's response_format.schema and
// json_schema.
void read_response_format(Body& body, Conversation& conversation) {
  const Field format = body["response_format"];
  read_format(format, format["schema"] ? format["schema"] : format["json_schema"]["schema"], conversation);
  if (const Field schema = body["json_schema"]) conversation.schema = schema.object();
}

}  // namespace

Conversation read_chat(Body& body) {
  Conversation conversation;
  Chat& chat = conversation.chat;
  for (const Field& message : body["messages"].required().items())
    chat.messages.push_back(read_message(message));
  if (chat.messages.empty()) body["messages"].refuse("is empty; add a message");
  chat.add_generation_prompt = body["add_generation_prompt"].boolean_or(true);
  chat.continue_final_message = body["continue_final_message"].boolean_or(false);
  for (const Field& tool : body["tools"].items()) {
    tool.required()["type"].one_of({"function"});
    conversation.add_tool(tool["function"], tool["function"]["parameters"], &tool.object());
  }
  conversation.parallel_calls = body["parallel_tool_calls"].boolean_or(true);
  read_tool_choice(body["tool_choice"], conversation);
  conversation.read_effort(body["reasoning_effort"]);
  conversation.read_template_variables(body);
  return conversation;
}

Work chat_completions(Body& body, const Model& model) {
  Task task = read_completion_task(body, model);
  body.forbid({"functions", "function_call"}, "use tools and tool_choice");
  body.forbid({"audio", "web_search_options", "moderation"});
  body.accept_unused({"prediction"});  // It is only a hint for speed.
  for (const Field& modality : body["modalities"].items()) modality.one_of({"text"});
  task.has_logprobs = body["logprobs"].boolean_or(false);
  if (const Field top = body["top_logprobs"]) task.options.top_logprobs = top.integer(0, kMaxAlternatives);
  if (task.options.top_logprobs > 0 && !task.has_logprobs)
    body["top_logprobs"].refuse("needs logprobs to be true");
  Conversation conversation = read_chat(body);
  read_response_format(body, conversation);
  auto writer = make_chat_writer(body, model, task);
  conversation.apply(task, model);
  return make_work(std::move(task), std::move(writer), model);
}

Work completions(Body& body, const Model& model) {
  Task task = read_completion_task(body, model);
  body.forbid({"suffix"}, "put the model's own fill-in-the-middle tokens in the prompt");
  if (const Field best_of = body["best_of"]; best_of && best_of.integer(1) > task.samples)
    best_of.refuse("above n is not supported; ask for n answers with logprobs, and choose");
  const Field logprobs = body["logprobs"];
  task.has_logprobs = static_cast<bool>(logprobs);
  if (logprobs) task.options.top_logprobs = logprobs.integer(0, kMaxAlternatives);
  Conversation constraints;
  read_response_format(body, constraints);
  if (constraints.schema) task.options.json_schema = constraints.schema->dump();
  task.prompts = model.read_prompts(body["prompt"]);
  std::vector<std::string> echoes;
  if (body["echo"].boolean_or(false)) {
    if (logprobs) body["echo"].refuse("together with logprobs is not supported; leave one out");
    const Json& given = body["prompt"].json();
    for (const std::vector<Token>& prompt : task.prompts) {
      const Json& item = given.is_array() ? given[echoes.size()] : given;
      echoes.push_back(item.is_string() ? item.get<std::string>() : model.tokenizer.decode(prompt));
    }
  }
  auto writer = make_text_writer(body, model, task, std::move(echoes));
  return make_work(std::move(task), std::move(writer), model);
}

}  // namespace octavo::server::api
