#pragma once

#include "text/reply/syntax.h"
#include "text/reply/template_fit.h"

namespace octavo::reply {

// What a chat template supports, and how it writes an answer.
struct TemplateTraits {
  static constexpr std::size_t kTailTokens = 16;  // So much of a prompt is enough for thinking_after.

  // Decides from the end of a prompt whether its answer starts inside, or may start with, a thinking block.
  Thinking thinking_after(std::string_view prompt) const;

  // Texts that hold all the markers which the parser needs to see.
  std::vector<std::string> markers(bool with_calls) const;

  TemplateFit fit;
  AnswerFormat format;      // It has no calls if their format is unknown.
  std::string unread_call;  // Then this is a sample call as the template writes it, to name the format by.
  bool shows_tools = false;
  bool thinks = false;
};

// Finds a template's traits by rendering sample chats, so no list of known templates is needed. If `named` is
// given, it replaces the template's own format of calls.
TemplateTraits probe_template(const Render& render, std::optional<NamedFormat> named = std::nullopt);

}  // namespace octavo::reply
