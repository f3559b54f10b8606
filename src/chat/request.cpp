#include "chat/request.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "formats/exact_json.h"
#include "text/reply/structure.h"
#include "text/reply/thinking_request.h"

namespace octavo::chat {
namespace {

using formats::OrderedJson;

// It stands for a request's tools, which may be many, while the history's outline is rendered.
constexpr const char* kOutlineTool =
    R"({"type": "function", "function": {"name": "f", "description": "F.", "parameters": {"type": "object",
    "properties": {"a": {"type": "string", "description": "A."}}, "required": ["a"]}}})";

std::optional<reply::NamedFormat> call_format_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  if (name == "hermes") return reply::NamedFormat::hermes;
  if (name == "qwen-xml") return reply::NamedFormat::qwen_xml;
  if (name == "llama3") return reply::NamedFormat::llama3;
  fail(ErrorKind::invalid_argument, "tool_format is '{}', but must be hermes, qwen-xml or llama3",
       base::printable(name));
}

OrderedJson parse_given(std::string_view text, std::string_view what) try {
  return formats::parse_exact_json(text, what);
} catch (const Error& error) {
  throw Error(ErrorKind::invalid_input, error.what());
}

// The end of a prompt shows whether it opens or closes a thinking block.
reply::Thinking thinking_after(const Format& format, std::span<const Token> prompt) {
  return format.traits.thinking_after(
      format.tokenizer.decode(prompt.last(std::min(prompt.size(), reply::TemplateTraits::kTailTokens))));
}

}  // namespace

Format::Format(Tokenizer tokenizer, const std::string& tool_format)
    : tokenizer(std::move(tokenizer)),
      traits(reply::probe_template([this](const Chat& chat) { return this->tokenizer.render_chat(chat); },
                                   call_format_named(tool_format))) {}

void check_can_chat(Engine& engine) {
  if (engine.tokenizer().has_chat_template()) return;
  engine.sequence();  // An encoder refuses that, and names the better remedy.
  fail(ErrorKind::invalid_input,
       "the model has no chat template; send plain text (run --raw), or give one as chat_template_file "
       "(--chat-template-file)");
}

Request Request::of(Chat chat) {
  Request request;
  if (!chat.template_variables.empty())
    request.variables = parse_given(chat.template_variables, "the template's variables");
  if (!request.variables.is_object())
    fail(ErrorKind::invalid_input, "the template's variables must be a JSON object");
  request.chat = std::move(chat);
  return request;
}

void Request::read_tools() {
  for (const std::string& text : chat.tools) {
    const std::string what = fmt::format("tool {}", tools.size());
    OrderedJson function = parse_given(text, what);
    if (function.contains("function")) function = OrderedJson(function["function"]);
    if (!function.contains("name") || !function["name"].is_string() ||
        function["name"].get<std::string>().empty() ||
        !(function["parameters"].is_object() || function["parameters"].is_null())) {
      fail(ErrorKind::invalid_input,
           R"({} must be as {{"type": "function", "function": {{"name": "f", "parameters": {{...}}}}}})",
           what);
    }
    const std::string name = function["name"];
    if (std::ranges::count(tools, name, &reply::Tool::name) > 0)
      fail(ErrorKind::invalid_input, "two tools are named '{}'; rename one", base::printable(name));
    OrderedJson parameters = function["parameters"];
    if (parameters.is_null()) parameters["properties"] = OrderedJson::object();
    parameters.emplace("type", "object");
    tools.push_back({name, std::move(parameters), function["strict"] == true});
  }
}

void Request::set_thinking(const Format& format, std::optional<bool> is_enabled) {
  if (is_enabled == true && !format.traits.thinks)
    throw BadField("thinking", "the model's chat template has no thinking; leave that option out");
  if (is_enabled) variables["enable_thinking"] = *is_enabled;
}

std::optional<bool> Request::is_thinking_enabled() const {
  const OrderedJson given = variables.value("enable_thinking", OrderedJson());
  return given.is_boolean() ? std::optional(given.get<bool>()) : std::nullopt;
}

Chat Request::for_template(const Format& format) const {
  const reply::TemplateTraits& traits = format.traits;
  Chat shown = chat;
  if (tool_choice == ToolChoice::none) shown.tools.clear();
  if (!shown.tools.empty() && !traits.shows_tools) {
    throw BadField("tools",
                   "the model's chat template has no place for tools; use a model that takes them, or give "
                   "another template as chat_template_file (--chat-template-file)");
  }
  if (!shown.tools.empty() && !tools.empty() && !traits.format.calls) {
    throw BadField(
        "tools",
        fmt::format("the chat template's format of tool calls cannot be read: it writes one as '{}'; "
                    "name the model's format as tool_format (--tool-format: hermes, qwen-xml or "
                    "llama3), or use another model",
                    base::printable(traits.unread_call, 200)));
  }
  shown.template_variables = formats::dump_exact_json(variables);
  traits.fit.apply(shown);
  return shown;
}

// Some templates have no switch, and always open the thinking.
std::vector<Token> Request::with_thinking_closed(const Format& format, std::vector<Token> prompt) const {
  if (is_thinking_enabled() == false && !chat.continue_final_message &&
      thinking_after(format, prompt) == reply::Thinking::begun)
    std::ranges::copy(format.tokenizer.encode(format.traits.format.thinking_end), std::back_inserter(prompt));
  return prompt;
}

std::vector<Token> Request::encode(const Format& format) const {
  return with_thinking_closed(format, format.tokenizer.encode_chat(for_template(format)));
}

std::optional<std::vector<Token>> Request::encode_within(const Format& format, std::size_t limit) const {
  std::optional<std::vector<Token>> tokens = format.tokenizer.encode_chat_within(for_template(format), limit);
  return tokens ? std::optional(with_thinking_closed(format, std::move(*tokens))) : std::nullopt;
}

// Of the template's variables it keeps the switches. The others, such as `documents`, may hold a caller's
// text.
Request Request::with_only(std::vector<Message> messages) const {
  Request other;
  other.chat.messages = std::move(messages);
  other.tool_choice = tool_choice;
  for (const auto& item : variables.items()) {
    if (item.value().is_boolean() || item.key() == "reasoning_effort")
      other.variables[item.key()] = item.value();
  }
  return other;
}

HistoryRepair Request::repair_history(const Format& format) {
  HistoryRepair repair(chat.messages, [&](std::vector<Message> messages) {
    Request outline = with_only(std::move(messages));
    outline.chat.add_generation_prompt = chat.add_generation_prompt;
    outline.chat.continue_final_message = chat.continue_final_message;
    if (!chat.tools.empty()) outline.chat.tools.emplace_back(kOutlineTool);
    return format.tokenizer.render_chat(outline.for_template(format));
  });
  repair.apply(chat.messages);
  return repair;
}

// A template may put the system prompt and the tools anywhere, even inside the user's turn. So they are
// rendered before two questions that start differently. What both prompts have in common cannot depend on any
// user's text.
int Request::count_shared_tokens(const Format& format, std::vector<Message> system,
                                 const HistoryRepair& repair, std::span<const Token> prompt) const {
  system.push_back({"user"});
  for (const char* question : {"a", "Z"}) {
    system.back().content = question;
    Request probe = with_only(system);
    probe.chat.tools = chat.tools;
    repair.apply(probe.chat.messages);
    try {
      const std::vector<Token> tokens = probe.encode(format);
      prompt = {prompt.begin(), std::ranges::mismatch(prompt, tokens).in1};
    } catch (const std::runtime_error&) {
      return 0;  // The template needs something of this request's own.
    }
  }
  return static_cast<int>(prompt.size());
}

void Request::constrain(const Format& format, const reply::Syntax& syntax, GenerateOptions& options) const {
  const bool must_call = tool_choice == ToolChoice::required;
  if (must_call && tools.empty())
    throw BadField("tool_choice", "tool_choice asks for a call, but there are no tools; add some");
  if ((must_call || schema) && !(options.stop.empty() && options.stop_token_ids.empty()))
    throw BadField("stop", "a stop string could cut the JSON or the call that is asked for; leave it out");
  if (!schema && syntax.tools.empty()) return;
  for (const auto& [name, constraint] : {std::pair("grammar", &options.grammar),
                                         {"regex", &options.regex},
                                         {"structural_tag", &options.structural_tag}}) {
    if (!constraint->empty())
      throw BadField(name, fmt::format("{} is given beside tools or a JSON schema; leave one out", name));
  }
  options.structural_tag =
      reply::structural_tag(syntax, {.must_call = must_call,
                                     .one_call = !parallel_calls || !format.traits.fit.takes_several_calls,
                                     .schema = schema,
                                     .restricts_tool_names = !allowed_tools.empty()});
  if (schema) options.json_schema.clear();
}

reply::Syntax Request::prepare_answer(const Format& format, std::span<const Token> prompt,
                                      GenerateOptions& options) const {
  const reply::TemplateTraits& traits = format.traits;
  const bool shows_tools = tool_choice != ToolChoice::none && !chat.tools.empty();
  reply::Syntax syntax{.format = traits.format};
  for (const reply::Tool& tool : tools) {
    if (shows_tools && (allowed_tools.empty() || std::ranges::count(allowed_tools, tool.name) > 0))
      syntax.tools.push_back(tool);
  }
  if (chat.continue_final_message) {
    syntax.format.before_text = {};
  } else {
    syntax.thinking = thinking_after(format, prompt);
  }
  constrain(format, syntax, options);
  if (!chat.pictures.empty()) options.pictures = for_template(format).shown_pictures();
  std::ranges::copy(traits.markers(/*with_calls=*/shows_tools), std::back_inserter(options.shown_markers));

  // A model may write <think> even though its template never mentions it.
  if (syntax.thinking == reply::Thinking::never && !traits.thinks && !chat.continue_final_message)
    syntax.thinking = reply::Thinking::may_begin;
  if (!options.thinking_end.empty()) {  // The caller's markers replace the template's.
    syntax.format.thinking_start = options.thinking_start;
    syntax.format.thinking_end = options.thinking_end;
  } else if (syntax.thinking == reply::Thinking::never) {
    options.thinking_budget.reset();
    return syntax;
  }
  options.thinking_start = syntax.format.thinking_start;
  options.thinking_end = syntax.format.thinking_end;
  options.thinking_budget =
      reply::ThinkingRequest{is_thinking_enabled(), options.thinking_budget}.effective_budget(traits.thinks);
  return syntax;
}

Prompt prepare(const Format& format, Request request, GenerateOptions options) {
  request.repair_history(format);
  std::vector<Token> tokens = request.encode(format);
  reply::Syntax syntax = request.prepare_answer(format, tokens, options);
  return {std::move(tokens), std::move(options), std::move(syntax)};
}

Request make_request(const Format& format, Chat chat, const ReplyOptions& options) {
  Request request = Request::of(std::move(chat));
  request.read_tools();
  request.set_thinking(format, options.thinking);
  request.tool_choice = options.tool_choice;
  request.parallel_calls = options.parallel_calls;
  if (!options.generate.json_schema.empty())
    request.schema = parse_given(options.generate.json_schema, "the JSON schema");
  return request;
}

}  // namespace octavo::chat
