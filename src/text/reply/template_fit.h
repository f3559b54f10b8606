#pragma once

#include <functional>
#include <optional>

#include "octavo/chat.h"

namespace octavo::reply {

using Render = std::function<std::string(const Chat&)>;  // It throws an Error if the template does.

// The call formats that can be named, for a template that does not show how a call is written.
enum class NamedFormat { hermes, qwen_xml, llama3, lfm };

// What must be done to a chat so that one template shows its tools and its past calls.
struct TemplateFit {
  enum class ToolsPlace {
    tools,           // The usual variable.
    xml_tools,       // A variable, as in SmolLM3's first template.
    system_field,    // A field of the system message, as in Phi-4-mini's.
    system_content,  // The template has no place for them, though it writes calls.
  };

  void apply(Chat& chat) const;

  ToolsPlace tools_place = ToolsPlace::tools;
  bool takes_several_calls = true;  // In one message.
  bool needs_short_ids = false;     // Nine letters or digits, as Mistral's templates insist.
  bool needs_arguments_as_text = false;
  bool needs_reasoning = false;                // Even an empty one.
  std::optional<NamedFormat> writes_calls_as;  // Set if the template ignores a message's calls.
};

}  // namespace octavo::reply
