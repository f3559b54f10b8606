#include "octavo/engine.h"

#include "base/fail.h"
#include "base/os/memory.h"
#include "engine/jobs/beam_search.h"
#include "engine/jobs/requests.h"
#include "engine/load/info.h"
#include "engine/load/loading.h"
#include "engine/retrieval.h"

namespace octavo {

struct Engine::Impl {
  explicit Impl(engine::Loaded loaded)
      : tokenizer(loaded.text), runtime(std::move(loaded.runtime)), info(std::move(loaded.info)) {}

  Tokenizer tokenizer;
  std::shared_ptr<engine::Runtime> runtime;
  std::string info;
};

Engine::Engine(const std::string& model, const Options& options)
    : impl_(std::make_shared<Impl>(engine::load(model, options))) {}

Engine Engine::from_memory(const ModelBytes& model, const Options& options) {
  if (reinterpret_cast<std::uintptr_t>(model.gguf.data()) % alignof(std::uint64_t) != 0)
    fail(ErrorKind::invalid_argument,
         "the model's address in memory is no multiple of 8; copy it to one that is");
  return Engine(std::make_shared<const Impl>(engine::load_from_memory({model.gguf, model.owner}, options)));
}

const Tokenizer& Engine::tokenizer() const { return impl_->tokenizer; }

int Engine::context() const { return impl_->runtime->max_length(); }

int Engine::longest_prompt() const { return impl_->runtime->longest_prompt(); }

int Engine::vocabulary_size() const { return impl_->runtime->spec().vocabulary_size; }

std::string Engine::info() const { return engine::with_backend_report(impl_->info, *impl_->runtime); }

Generation Engine::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  return std::move(generate_many(prompt, 1, options).front());
}

std::vector<Generation> Engine::generate_many(std::span<const Token> prompt, int samples,
                                              const GenerateOptions& options) {
  return engine::generate_many(impl_->runtime, prompt, samples, options);
}

std::vector<Generation> Engine::generate_batch(std::span<const std::vector<Token>> prompts,
                                               const GenerateOptions& options) {
  return engine::generate_batch(impl_->runtime, prompts, options);
}

std::vector<Generation> Engine::beam_search(std::span<const Token> prompt, const BeamOptions& beams,
                                            const GenerateOptions& options) {
  return engine::beam_search(impl_->runtime, prompt, beams, options);
}

Generator Engine::generator(std::span<const Token> prompt, GenerateOptions options) {
  return impl_->runtime->generator(prompt, std::move(options));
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

void Engine::warm_up(const WarmUpOptions& options) {
  impl_->runtime->warm_up(options.tokens.value_or(context()), options.on_progress, options.cancel);
}

void Engine::trim() {
  impl_->runtime->trim();
  base::trim_heap();
}

}  // namespace octavo
