#include "server/api/reply_format.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text_file.h"
#include "text/reply/structure.h"

namespace octavo::server::api {

reply::TemplateTraits template_traits(const Tokenizer& tokenizer, const Settings& settings) {
  std::optional<reply::NamedFormat> named;
  if (!settings.tool_format.empty()) {
    named = settings.tool_format == "hermes"     ? reply::NamedFormat::hermes
            : settings.tool_format == "qwen-xml" ? reply::NamedFormat::qwen_xml
                                                 : reply::NamedFormat::llama3;
  }
  return reply::probe_template([&](const Chat& chat) { return tokenizer.render_chat(chat); }, named);
}

void check_tool_support(const reply::TemplateTraits& traits) {
  if (!traits.shows_tools) {
    throw Refusal(400,
                  "the model's chat template has no place for tools; start the server with a model that "
                  "takes them, or with --chat-template-file",
                  "tools");
  }
  if (!traits.format.calls) {
    throw Refusal(
        400,
        fmt::format(
            "the chat template's format of tool calls cannot be read: it writes one as '{}'; name the "
            "model's format with --tool-format (hermes, qwen-xml or llama3), or use another model",
            base::printable(traits.unread_call, 200)),
        "tools");
  }
}

void Conversation::apply(Task& task, const Model& model) const {
  const bool must_call = calls == Calls::required;
  if (must_call && tools.empty())
    throw Refusal(400, "tool_choice asks for a call, but there are no tools; add some", "tool_choice");
  if ((must_call || schema) && !task.options.stop.empty())
    throw Refusal(400, "a stop string could cut the JSON or the call that is asked for; leave it out",
                  "stop");
  const std::span<const Token> prompt = task.prompts.emplace_back(encode(model, model.prompt_limit()));

  reply::Syntax& syntax = task.syntax;
  for (const reply::Tool& tool : tools) {
    if (calls != Calls::forbidden &&
        (allowed_tools.empty() || std::ranges::count(allowed_tools, tool.name) > 0))
      syntax.tools.push_back(tool);
  }
  syntax.format = model.traits.format;
  if (chat.continue_final_message) {
    syntax.format.before_text = {};
  } else {
    syntax.thinking = model.traits.thinking_after(prompt_tail(prompt, model));
  }
  task.one_call = !parallel_calls;
  task.options.structural_tag =
      reply::structural_tag(syntax, {.must_call = must_call,
                                     .one_call = task.one_call || !model.traits.fit.takes_several_calls,
                                     .schema = schema,
                                     .restricts_tool_names = !allowed_tools.empty()});
  if (!task.options.grammar.empty() && (schema || !syntax.tools.empty()))
    throw Refusal(400, "grammar is given beside tools or a JSON schema; leave one out", "grammar");
  // A model may write <think> even though its template never mentions it.
  if (syntax.thinking == reply::Thinking::never && !model.traits.thinks && !chat.continue_final_message)
    syntax.thinking = reply::Thinking::may_begin;
  task.options.shown_markers = model.traits.markers(/*with_calls=*/!syntax.tools.empty());
  const reply::ThinkingRequest thinking = thinking_request(model.settings);
  task.hides_thinking = thinking.is_hidden;
  if (syntax.thinking == reply::Thinking::never) return;
  task.options.thinking_start = syntax.format.thinking_start;
  task.options.thinking_end = syntax.format.thinking_end;
  task.options.thinking_budget = thinking.effective_budget(model.traits.thinks);
}

}  // namespace octavo::server::api
