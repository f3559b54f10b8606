#include "octavo/engine.h"

#include "engine/jobs/requests.h"
#include "engine/load/info.h"
#include "engine/load/loading.h"
#include "engine/retrieval.h"

namespace octavo {

struct Engine::Impl {
  Tokenizer tokenizer;
  std::shared_ptr<engine::Runtime> runtime;
  std::string info;
};

Engine::Engine(const std::string& model, const Options& options) {
  engine::Loaded loaded = engine::load(model, options);
  impl_ =
      std::make_unique<Impl>(Impl{Tokenizer(loaded.text), std::move(loaded.runtime), std::move(loaded.info)});
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

const Tokenizer& Engine::tokenizer() const { return impl_->tokenizer; }

int Engine::context() const { return impl_->runtime->max_length(); }

int Engine::vocabulary_size() const { return impl_->runtime->spec().vocabulary_size; }

std::string Engine::info() const { return engine::with_backend_report(impl_->info, *impl_->runtime); }

Generation Engine::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  return std::move(generate_many(prompt, 1, options).front());
}

std::vector<Generation> Engine::generate_many(std::span<const Token> prompt, int samples,
                                              const GenerateOptions& options) {
  return engine::generate_many(impl_->runtime, prompt, samples, options);
}

std::vector<float> Engine::score(std::span<const Token> tokens, int first) {
  return engine::score(impl_->runtime, tokens, first).logprobs;
}

Scores Engine::score_prompt(std::span<const Token> prompt, const GenerateOptions& options) {
  return engine::score(impl_->runtime, prompt, 1, options);
}

std::vector<std::vector<float>> Engine::embed(std::span<const std::vector<Token>> texts,
                                              const EmbedOptions& options) {
  return engine::embed(impl_->runtime, texts, options);
}

Embeddings Engine::embed_texts(std::span<const std::string> texts, const EmbedOptions& options) {
  return engine::embed_texts(impl_->runtime, impl_->tokenizer.impl_->tokenizer, texts, options);
}

Ranking Engine::rerank(std::string_view query, std::span<const std::string> documents,
                       const RerankOptions& options) {
  return engine::rerank(impl_->runtime, impl_->tokenizer.impl_->tokenizer, query, documents, options);
}

CacheUse Engine::cache_use() const {
  const engine::Runtime& runtime = *impl_->runtime;
  const int page_tokens = runtime.layout().page_tokens;
  const engine::Bookkeeping::PageCounts pages = runtime.page_counts();
  return {.capacity = runtime.capacity_tokens(),
          .filled = pages.filled * page_tokens,
          .in_use = pages.in_sequences * page_tokens};
}

Sequence Engine::sequence() { return impl_->runtime->sequence(); }

}  // namespace octavo
