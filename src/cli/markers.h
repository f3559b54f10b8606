#pragma once

#include "octavo/generation.h"
#include "octavo/tokenizer.h"
#include "text/reply/thinking_request.h"
#include "text/reply/traits.h"

namespace octavo::cli {

reply::TemplateTraits template_traits(const Tokenizer& tokenizer);

// The chat template's variables that turn thinking on or off.
std::string thinking_variables(const reply::ThinkingRequest& thinking);

// Makes stop strings wait for the end of the model's thinking, limits that thinking, and keeps the markers of
// thinking and of tool calls in the answer's text.
void set_markers(const reply::TemplateTraits& traits, bool has_tools, const reply::ThinkingRequest& thinking,
                 GenerateOptions& options);

// How to find the thinking in the answer to a prompt.
reply::Syntax thinking_syntax(const reply::TemplateTraits& traits, const Tokenizer& tokenizer,
                              std::span<const Token> prompt);

}  // namespace octavo::cli
