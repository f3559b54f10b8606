#include "cli/markers.h"

namespace octavo::cli {

reply::TemplateTraits template_traits(const Tokenizer& tokenizer) {
  return reply::probe_template([&](const Chat& chat) { return tokenizer.render_chat(chat); });
}

void set_markers(const reply::TemplateTraits& traits, bool has_tools, GenerateOptions& options) {
  if (has_tools) options.shown_markers = traits.markers(/*with_calls=*/true);
  if (traits.format.thinking_start.empty()) return;
  options.thinking_start = traits.format.thinking_start;
  options.thinking_end = traits.format.thinking_end;
}

}  // namespace octavo::cli
