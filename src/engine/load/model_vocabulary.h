#pragma once

#include "engine/jobs/vocabulary.h"
#include "engine/load/loaded_tokenizer.h"
#include "model/model.h"

namespace octavo::engine {

// Gathers it from the model's generation settings, its tokenizer and its chat template.
Vocabulary read_vocabulary(const model::Model& model, const std::shared_ptr<const Tokenizer::Impl>& text);

}  // namespace octavo::engine
