// The requests of Ollama's /api/chat and /api/generate.

#include <algorithm>

#include "formats/exact_json.h"
#include "options/sampling.h"
#include "server/api/chat_request.h"
#include "server/api/content.h"
#include "server/api/ollama/replies.h"

namespace octavo::server::api {
namespace {

void read_ollama_options(Body& body, const Model& model, Task& task) {
  const Field options = body["options"];
  Sampling& sampling = task.options.sampling;
  read_sampling([&](const std::string& key) { return options[key]; }, sampling);
  if (options["repeat_penalty"] && !sampling.repeat_last_n && !model.presets.contains("repeat_last_n"))
    sampling.repeat_last_n = options::kOllamaRepeatLastN;
  if (options["seed"]) task.seed = read_seed(options["seed"]);
  // Ollama's -2 means until the context is full, as -1 does here.
  if (const Field limit = options["num_predict"]; limit && limit.integer() <= 0) {
    task.options.max_tokens.reset();
  } else {
    read_max_tokens(limit, task);
  }
  read_stops(options["stop"], task);
  if (!options["mirostat"].is_blank()) options["mirostat"].refuse("is not supported; leave it out");
}

Task read_ollama_task(Body& body, const Model& model) {
  Task task = read_task(body, model);
  task.streams = body["stream"].boolean_or(true);
  read_ollama_options(body, model, task);
  read_logprobs(body, task);
  // A prompt that does not fit is refused, whatever these say.
  body.accept_unused({"truncate", "shift"});
  if (const Field think = body["think"];
      !think.is_blank() && !think.is("none") && !model.format.traits.thinks)
    throw Refusal(400, '"' + model.name + "\" does not support thinking; leave think out", "think");
  return task;
}

std::optional<Json> read_ollama_format(const Field& format) {
  if (!format || format.is("")) return std::nullopt;
  if (format.is("json")) return Json{{"type", "object"}, {"additionalProperties", true}};
  if (!format.is_object()) format.refuse("must be \"json\" or a JSON schema");
  return format.object();
}

// Ollama's tool results name their tool, and often not their call. Templates may need both.
void link_tool_results(std::vector<Message>& messages) {
  int calls = 0;
  std::vector<const ToolCall*> open;
  for (Message& message : messages) {
    if (message.role == "assistant") open.clear();
    for (ToolCall& call : message.tool_calls) {
      if (call.id.empty()) call.id = "call" + std::to_string(10000 + calls++);
      open.push_back(&call);
    }
    if (message.role != "tool" || !message.tool_call_id.empty()) continue;
    const auto call = std::ranges::find_if(
        open, [&](const ToolCall* one) { return message.name.empty() || one->name == message.name; });
    if (call == open.end()) continue;
    message.tool_call_id = (*call)->id;
    open.erase(call);
  }
}

// `context` is the tokens of the earlier exchanges, as an earlier reply gave them.
void prepend_context(std::vector<Token> context, const Model& model, Task& task) {
  const auto is_picture = [&](Token token, Token next) {
    return token == next && model.tokenizer.is_special(token);
  };
  if (model.listing->summary.sees &&
      std::adjacent_find(context.begin(), context.end(), is_picture) != context.end())
    throw Refusal(400, "context holds the tokens of a picture, but not the picture; use /api/chat",
                  "context");
  std::span<const Token> prompt = task.prompts.front();
  const std::vector<Token> opening = model.tokenizer.encode_prompt("");
  if (!opening.empty() && prompt.front() == opening.front()) prompt = prompt.subspan(1);
  context.insert(context.end(), prompt.begin(), prompt.end());
  task.prompts.front() = std::move(context);
  task.options.shared_tokens = 0;
}

void prepare_templated(Body& body, const Model& model, Task& task, std::optional<Json> schema) {
  ChatRequest conversation;
  if (const Field system = body["system"]; !system.is_blank())
    conversation.chat.messages.push_back({"system", system.string()});
  const std::string images =
      body.takes_pictures ? ContentReader(body, Unreadable::refuse).images(body["images"]) : "";
  conversation.chat.messages.push_back({"user", images + body["prompt"].string_or("")});
  conversation.read_thinking(body);
  conversation.schema = std::move(schema);
  conversation.prepare(task, body, model);
  if (const Field context = body["context"]; !context.is_blank())
    prepend_context(model.read_tokens(context), model, task);
}

}  // namespace

Work ollama_chat(Body& body, const Model& model) {
  if (body["messages"].is_blank())
    return immediate_response(loading_reply(body, model.name, Reply::chat, "load"));
  Task task = read_ollama_task(body, model);
  ChatRequest conversation = read_chat(body);
  std::vector<Message>& messages = conversation.chat.messages;
  link_tool_results(messages);
  conversation.chat.continue_final_message =
      messages.back().role == "assistant" && messages.back().tool_calls.empty();
  conversation.schema = read_ollama_format(body["format"]);
  conversation.prepare(task, body, model);
  auto writer = make_ollama_writer(body, model, task, Reply::chat);
  return make_work(std::move(task), std::move(writer), body, model);
}

Work ollama_generate(Body& body, const Model& model) {
  const Field prompt = body["prompt"], suffix = body["suffix"];
  if (prompt.is_blank() && suffix.is_blank() && body.peek("images").is_blank())
    return immediate_response(loading_reply(body, model.name, Reply::text, "load"));
  Task task = read_ollama_task(body, model);
  const std::optional<Json> schema = read_ollama_format(body["format"]);
  const bool is_raw = body["raw"].boolean_or(false);
  // Editors send this template to turn the model's own off.
  const bool is_bare = body["template"].is("{{ .Prompt }}");
  if (!is_bare) body.forbid({"template"}, "start the server with --chat-template-file, or set raw");
  if (is_raw || is_bare || !suffix.is_blank()) {
    body.forbid({"system", "context"}, "with raw or suffix, put all the text in the prompt");
    if (schema) task.options.json_schema = formats::dump_exact_json(*schema);
    task.prompts = suffix.is_blank() ? model.read_prompts(prompt)
                                     : std::vector<std::vector<Token>>{model.infill_prompt(
                                           {prompt.string_or(""), suffix.string()}, task.options)};
    if (task.prompts.size() > 1) prompt.refuse("must be a string");
  } else {
    prepare_templated(body, model, task, schema);
  }
  auto writer = make_ollama_writer(body, model, task, is_raw ? Reply::text : Reply::text_with_context);
  return make_work(std::move(task), std::move(writer), body, model);
}

namespace {

// A request with no text and a `keep_alive` of 0 only unloads its model, so that is not loaded for it.
Work unload_if_asked(Body& body, const Models& models, const char* text_key, Reply reply) {
  const Stay stay = read_stay(body);
  const auto is_given = [&](const char* key) { return !body.peek(key).is_blank(); };
  if (!stay || stay->count() != 0 || is_given(text_key) || is_given("suffix") || is_given("images"))
    return {};
  const ListingPtr listing = models.catalog.require(model_name(body));
  models.library.unload_when_idle(listing);
  return immediate_response(loading_reply(body, listing->name, reply, "unload"));
}

}  // namespace

Work ollama_chat_unload(Body& body, const Models& models) {
  return unload_if_asked(body, models, "messages", Reply::chat);
}

Work ollama_generate_unload(Body& body, const Models& models) {
  return unload_if_asked(body, models, "prompt", Reply::text);
}

}  // namespace octavo::server::api
