// The requests of OpenAI's /v1/chat/completions and /v1/completions.

#include "formats/exact_json.h"
#include "server/api/chat_request.h"
#include "server/api/choices.h"
#include "server/api/content.h"

namespace octavo::server::api {
namespace {

constexpr int kMaxSamples = 128;
constexpr int kMaxAlternatives = GenerateOptions::kMaxTopLogprobs;

ToolCall read_past_call(const Field& call, const ContentReader& reader) {
  call.required().accept_unused({"type", "index"});
  const std::string id = call["id"].string_or("");
  if (const Field custom = call["custom"])
    return {id, custom["name"].string_or(""), custom_arguments(custom["input"])};
  const Field function = call["function"];
  function.required().accept_unused({"parsed_arguments", "index"});
  return {id, function["name"].string_or(""), reader.arguments(function["arguments"])};
}

// The first of these members that has a value. Servers differ in their names for one thing.
Field first_of(const Field& object, std::initializer_list<const char*> keys) {
  object.accept_unused(keys);
  for (const char* key : keys) {
    if (!object[key].is_blank()) return object[key];
  }
  return {nullptr, ""};
}

void read_chat_message(const Field& field, const ContentReader& reader, std::vector<Message>& messages) {
  const std::string& role =
      field["role"].one_of({"system", "developer", "user", "assistant", "tool", "function"});
  if (!field["tools"].is_blank())
    field["tools"].refuse("is not supported; give the tools beside the messages");
  field.accept_unused({"annotations", "cache_control", "parsed"});
  // Few templates know "developer", the newer name for "system", or "function", the older name for "tool".
  Message message{
      .role = role == "developer"  ? "system"
              : role == "function" ? "tool"
                                   : role,
      .content = field["refusal"].string_or("") + reader.attachments(field, /*reads_images=*/true),
      .reasoning = reader.text(first_of(field, {"reasoning_content", "reasoning", "thinking"})),
      .tool_call_id = field["tool_call_id"].string_or(""),
      .name = first_of(field, {"name", "tool_name"}).string_or("")};
  for (const Field& call : field["tool_calls"].items())
    message.tool_calls.push_back(read_past_call(call, reader));
  if (const Field call = field["function_call"]; !call.is_blank())
    message.tool_calls.push_back({"", call["name"].string_or(""), reader.arguments(call["arguments"])});
  reader.add_message(std::move(message), field["content"], messages);
  messages.back().content.insert(0, reader.images(field["images"]));
}

void read_chat_messages(Body& body, Chat& chat) {
  const std::vector<Field> items = body["messages"].required().items();
  if (items.empty()) body["messages"].refuse("is empty; add a message");
  const std::size_t newest = newest_user_message(items);
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Field role = items[index].required()["role"];
    const bool is_current = index == newest || (index == 0 && (role.is("system") || role.is("developer")));
    if (is_current) items[index]["content"].required();
    read_chat_message(items[index],
                      ContentReader(body, is_current ? Unreadable::refuse : Unreadable::replace),
                      chat.messages);
  }
  // DeepSeek's and Mistral's APIs mark a message to continue with `prefix`, and Moonshot's with `partial`.
  chat.continue_final_message = body["continue_final_message"].boolean_or(
      first_of(items.back(), {"prefix", "partial"}).boolean_or(false));
  const Field opens_turn = body["add_generation_prompt"];
  if (chat.continue_final_message && opens_turn.boolean_or(false))
    opens_turn.refuse("starts a new message, but continue_final_message continues the last; leave one out");
  chat.add_generation_prompt = opens_turn.boolean_or(true);
}

Task read_completion_task(Body& body, const Model& model, int least_tokens) {
  Task task = read_task(body, model);
  for (const char* key : {"n_predict", "max_tokens", "max_completion_tokens"})
    read_max_tokens(body[key], task, least_tokens);
  read_stops(body["stop"], task);
  for (const char* key : {"n_cmpl", "n"}) {
    if (const Field samples = body[key]) task.samples = samples.integer(1, kMaxSamples);
  }
  return task;
}

// Besides OpenAI's response_format.json_schema.schema, this accepts llama-server's response_format.schema and
// json_schema.
void read_response_format(Body& body, ChatRequest& conversation) {
  const Field format = body["response_format"];
  const Field official = format["json_schema"]["schema"];
  format["json_schema"].accept_unused({"name", "strict"});
  read_format(format, official || !format["schema"] ? official : format["schema"], conversation);
  const Field schema = body["json_schema"];
  if (schema && conversation.schema && !format["type"].is("json_object"))
    schema.refuse("is given beside the schema of response_format; leave one out");
  if (schema) conversation.schema = schema.object();
}

}  // namespace

ChatRequest read_chat(Body& body) {
  ChatRequest conversation;
  read_chat_messages(body, conversation.chat);
  for (const Field& tool : body["tools"].items()) {
    tool.accept_all();
    if (tool.required()["type"].one_of({"function", "custom"}) == "custom") {
      conversation.add_custom_tool(tool["custom"], body);
    } else {
      conversation.add_tool(tool["function"], tool["function"]["parameters"], &tool.object());
    }
  }
  conversation.parallel_calls = body["parallel_tool_calls"].boolean_or(true);
  read_tool_choice(body["tool_choice"], conversation);
  conversation.read_thinking(body);
  return conversation;
}

Work chat_completions(Body& body, const Model& model) {
  Task task = read_completion_task(body, model, /*least_tokens=*/1);
  body.forbid({"functions", "function_call"}, "use tools and tool_choice");
  body.forbid({"audio", "web_search_options", "moderation"});
  body.accept_unused({"prediction"});  // It is only a hint for speed.
  for (const Field& modality : body["modalities"].items()) modality.one_of({"text"});
  read_logprobs(body, task);
  ChatRequest conversation = read_chat(body);
  read_response_format(body, conversation);
  conversation.prepare(task, body, model);
  auto writer = make_chat_writer(body, model, task);
  return make_work(std::move(task), std::move(writer), body, model);
}

Work count_chat_tokens(Body& body, const Model& model) {
  return immediate_response(
      {{"object", "response.input_tokens"}, {"input_tokens", read_chat(body).tokenize(body, model).size()}});
}

Task read_text_task(Body& body, const Model& model) {
  Task task = read_completion_task(body, model, /*least_tokens=*/0);
  ChatRequest constraints;
  read_response_format(body, constraints);
  if (constraints.schema) task.options.json_schema = formats::dump_exact_json(*constraints.schema);
  return task;
}

Work completions(Body& body, const Model& model) {
  Task task = read_text_task(body, model);
  if (const Field best_of = body["best_of"]; best_of && best_of.integer(1) > task.samples)
    best_of.refuse("above n is not supported; ask for n answers with logprobs, and choose");
  const Field logprobs = body["logprobs"];
  task.has_logprobs = static_cast<bool>(logprobs);
  if (logprobs) task.options.top_logprobs = logprobs.integer(0, kMaxAlternatives);
  const Field suffix = body["suffix"];
  task.prompts = suffix.is_blank() ? model.read_prompts(body["prompt"])
                                   : std::vector<std::vector<Token>>{model.infill_prompt(
                                         {body["prompt"].string(), suffix.string()}, task.options)};
  std::vector<std::string> echoes;
  if (body["echo"].boolean_or(false)) {
    if (!suffix.is_blank()) body["echo"].refuse("together with suffix is not supported; leave one out");
    task.scores_prompts = task.has_logprobs;
    const Json& given = body["prompt"].json();
    for (const std::vector<Token>& prompt : task.prompts) {
      const Json& item =
          given.is_array() && given.size() == task.prompts.size() ? given[echoes.size()] : given;
      echoes.push_back(item.is_string() ? item.get<std::string>() : model.tokenizer.decode(prompt));
    }
  }
  auto writer = make_text_writer(body, model, task, std::move(echoes));
  return make_work(std::move(task), std::move(writer), body, model);
}

}  // namespace octavo::server::api
