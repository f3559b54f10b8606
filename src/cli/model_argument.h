#pragma once

#include "cli/arguments.h"

namespace octavo::cli {

// Fills in `model` and `text` from -m, the words that no flag took, and the default. For `run`, the first
// word is a model if it names one, unless `words_are_text`, and the other is the prompt.
void choose_model(Arguments& arguments, std::vector<std::string> words, bool words_are_text);

}  // namespace octavo::cli
