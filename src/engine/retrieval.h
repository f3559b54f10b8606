#pragma once

#include "engine/runtime.h"
#include "text/tokenizer/tokenizer.h"

// Implements the calls of Engine with the same names.
namespace octavo::engine {

std::vector<std::vector<float>> embed(const std::shared_ptr<Runtime>& runtime,
                                      std::span<const std::vector<Token>> texts, const EmbedOptions& options);

Embeddings embed_texts(const std::shared_ptr<Runtime>& runtime, const text::Tokenizer& tokenizer,
                       std::span<const std::string> texts, const EmbedOptions& options);

Ranking rerank(const std::shared_ptr<Runtime>& runtime, const text::Tokenizer& tokenizer,
               std::string_view query, std::span<const std::string> documents, const RerankOptions& options);

}  // namespace octavo::engine
