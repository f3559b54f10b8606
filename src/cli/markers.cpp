#include "cli/markers.h"

#include "base/fail.h"

namespace octavo::cli {

reply::TemplateTraits template_traits(const Tokenizer& tokenizer) {
  return reply::probe_template([&](const Chat& chat) { return tokenizer.render_chat(chat); });
}

std::string thinking_variables(const reply::ThinkingRequest& thinking) {
  return thinking.is_enabled ? formats::Json{{"enable_thinking", *thinking.is_enabled}}.dump() : "";
}

void set_markers(const reply::TemplateTraits& traits, bool has_tools, const reply::ThinkingRequest& thinking,
                 GenerateOptions& options) {
  if (thinking.is_enabled == true && !traits.thinks)
    fail(ErrorKind::invalid_input, "the model's chat template has no thinking; leave --thinking out");
  if (has_tools) options.shown_markers = traits.markers(/*with_calls=*/true);
  options.thinking_budget = thinking.effective_budget(traits.thinks);
  options.thinking_end = traits.format.thinking_end;
  options.thinking_start = traits.format.thinking_start;
}

reply::Syntax thinking_syntax(const reply::TemplateTraits& traits, const Tokenizer& tokenizer,
                              std::span<const Token> prompt) {
  const reply::Thinking thinking =
      traits.thinking_after(tokenizer.decode(prompt.last(std::min(prompt.size(), traits.kTailTokens))));
  // A model may write <think> even though its template never mentions it.
  return {thinking == reply::Thinking::never && !traits.thinks ? reply::Thinking::may_begin : thinking,
          traits.format};
}

}  // namespace octavo::cli
