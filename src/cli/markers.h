#pragma once

#include "octavo/generation.h"
#include "octavo/tokenizer.h"
#include "text/reply/traits.h"

namespace octavo::cli {

reply::TemplateTraits template_traits(const Tokenizer& tokenizer);

// Makes stop strings wait for the end of the model's thinking, and keeps the markers of thinking and of tool
// calls in the answer's text.
void set_markers(const reply::TemplateTraits& traits, bool has_tools, GenerateOptions& options);

}  // namespace octavo::cli
