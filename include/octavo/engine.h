#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "octavo/error.h"
#include "octavo/generation.h"
#include "octavo/options.h"
#include "octavo/sequence.h"
#include "octavo/tokenizer.h"

namespace octavo {

// The state of the KV cache, in tokens. A page counts in full even if it is partly filled.
struct CacheUse {
  int capacity = 0;
  int filled = 0;  // In use, or kept for reuse.
  int in_use = 0;  // Held by running requests and by Sequences.
};

// A loaded model and its KV cache. Any number of threads may call it at once, and their work is batched.
class Engine {
 public:
  // `model` is a folder, a GGUF file, a hub name, a cached model's short name or a name in Ollama's store.
  explicit Engine(const std::string& model, const Options& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  const Tokenizer& tokenizer() const;
  // The most tokens in one sequence: the context length, or the KV cache's capacity if that is less.
  int context() const;
  int vocabulary_size() const;

  // The model, the cache's layout and each stage's effective options, as a JSON object. On OpenVINO it also
  // has the tiers compiled and the bytes copied so far. It never waits for running requests.
  std::string info() const;

  Generation generate(std::span<const Token> prompt, const GenerateOptions& options = {});

  // Several answers that share the prompt's pages. The first is the one that `generate` gives.
  std::vector<Generation> generate_many(std::span<const Token> prompt, int samples,
                                        const GenerateOptions& options = {});

  // The log-probability of each of tokens[first...], given those before it. `first` is at least 1.
  std::vector<float> score(std::span<const Token> tokens, int first = 1);

  // Scores a whole prompt, and leaves its KV for a `generate` with the same options. Of those it uses
  // `top_logprobs`, `cancel`, `dense` and the fields on caching. After a stop request the result is partial.
  Scores score_prompt(std::span<const Token> prompt, const GenerateOptions& options = {});

  // A vector for each text, pooled as the model's files or the option `pooling` say. They are batched.
  std::vector<std::vector<float>> embed(std::span<const std::vector<Token>> texts,
                                        const EmbedOptions& options = {});

  // The same for texts, which get the model's special tokens and its default prompt.
  Embeddings embed_texts(std::span<const std::string> texts, const EmbedOptions& options = {});

  // How relevant a reranker finds each document.
  Ranking rerank(std::string_view query, std::span<const std::string> documents,
                 const RerankOptions& options = {});

  CacheUse cache_use() const;  // It never waits for running requests.

  Sequence sequence();  // Makes an empty sequence.

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace octavo
