#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "octavo/error.h"
#include "octavo/generation.h"
#include "octavo/generator.h"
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

// A whole GGUF file in memory. Its address must be a multiple of 8, as an allocator gives it.
struct ModelBytes {
  std::span<const std::byte> gguf;
  // It is held for as long as the bytes are read, which for most models ends with the load. If it is null,
  // the bytes must outlive the Engine and all that was made from it.
  std::shared_ptr<const void> owner;
};

struct WarmUpOptions {
  // The most that running requests will hold together. The default is `context()`.
  std::optional<int> tokens;
  std::function<void(int done, int total)> on_progress;
  std::stop_token cancel;  // A stop request ends it with Error::Kind::cancelled.
};

// A loaded model and its KV cache. Any number of threads may call it at once, and their work is batched. A
// copy shares both, and the model stays loaded until the last copy is gone.
class Engine {
 public:
  // `model` is a folder, a GGUF file, a hub name, a cached model's short name or a name in Ollama's store.
  explicit Engine(const std::string& model, const Options& options = {});

  // Nothing of this model is written to disk, so each load packs and compiles it again.
  static Engine from_memory(const ModelBytes& model, const Options& options = {});

  const Tokenizer& tokenizer() const;
  // The most tokens in one sequence: the context length, or the KV cache's capacity if that is less.
  int context() const;
  // The most tokens in a prompt: one less than `context()`, or what max_prompt_len and min_response_len
  // allow.
  int longest_prompt() const;
  int vocabulary_size() const;

  // The model, the cache's layout and each stage's effective options, as a JSON object. On OpenVINO it also
  // has the tiers compiled and the bytes copied so far. It never waits for running requests.
  std::string info() const;

  Generation generate(std::span<const Token> prompt, const GenerateOptions& options = {});

  // Several answers that share the prompt's pages. The first is the one that `generate` gives.
  std::vector<Generation> generate_many(std::span<const Token> prompt, int samples,
                                        const GenerateOptions& options = {});

  // For each prompt, the answer that `generate` gives. They run together, and `on_prefill` counts them all.
  std::vector<Generation> generate_batch(std::span<const std::vector<Token>> prompts,
                                         const GenerateOptions& options = {});

  // The best answers of a beam search, the best first. It refuses the options that sample or constrain.
  std::vector<Generation> beam_search(std::span<const Token> prompt, const BeamOptions& beams = {},
                                      const GenerateOptions& options = {});

  // Begins an answer that the caller writes step by step. It computes nothing yet.
  Generator generator(std::span<const Token> prompt, GenerateOptions options = {});

  // The log-probability of each of tokens[first...], given those before it. `first` is at least 1.
  std::vector<float> score(std::span<const Token> tokens, int first = 1);

  // Scores a whole prompt, and leaves its KV for a `generate` with the same options. Of those it uses
  // `top_logprobs`, `cancel`, `dense`, `adapter`, `pictures` and the fields on caching. After a stop request
  // the result is partial.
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

  // Compiles every graph that an answer may need, so that none stalls halfway. Only OpenVINO has any.
  void warm_up(const WarmUpOptions& options = {});

  // Gives back to the system the working memory, and the KV that no running request holds. That KV returns
  // from the disk cache if there is one, and is otherwise computed again.
  void trim();

 private:
  struct Impl;
  explicit Engine(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace octavo
