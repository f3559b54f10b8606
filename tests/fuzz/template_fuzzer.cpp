#include "base/text_file.h"
#include "fuzz/fuzzing.h"
#include "text/jinja/printing.h"
#include "text/jinja/template.h"

void fuzz(std::string_view input) {
  static const auto variables = octavo::jinja::from_json(octavo::formats::OrderedJson::parse(R"({
    "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Héllo\n12"},
                 {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": {"a": [1, 2.5, null]}}}]},
                 {"role": "tool", "content": "3"}],
    "tools": [{"type": "function", "function": {"name": "f", "description": "", "parameters": {"properties": {"a": {"type": "array"}}}}}],
    "bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": true})"));
  if (!octavo::base::is_utf8(input)) return;  // Such a file is refused before it is parsed.
  octavo::jinja::to_utf8(octavo::jinja::Template(input, "the template").render(variables.entries()));
}
