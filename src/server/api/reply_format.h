#pragma once

#include "server/api/conversation.h"

// What the server must know of the way in which a chat template writes tool calls and thinking.
namespace octavo::server::api {

reply::TemplateTraits template_traits(const Tokenizer& tokenizer, const Settings& settings);

// Refuses a request with tools, if the template cannot show them or its calls cannot be read.
void check_tool_support(const reply::TemplateTraits& traits);

}  // namespace octavo::server::api
