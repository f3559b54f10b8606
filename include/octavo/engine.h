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

// In tokens, by whole pages.
struct CacheUse {
  int capacity = 0;
  int filled = 0;  // for reuse, or in use
  int in_use = 0;  // by requests and sequences
};

// A loaded model and its cache. Any number of threads may call it at once, and their work shares steps.
class Engine {
 public:
  // `model` is a folder, a GGUF file or a hub name.
  explicit Engine(const std::string& model, const Options& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  const Tokenizer& tokenizer() const;
  int context() const;  // the most tokens in one sequence: the context, or the cache's size if that is less
  int vocabulary_size() const;

  // The model, the cache's layout and each stage's effective options, as a JSON object. On OpenVINO it also
  // has the tiers compiled and the bytes copied so far.
  std::string info() const;

  Generation generate(std::span<const Token> prompt, const GenerateOptions& options = {});

  // Several answers that share the prompt's pages. The first is the one that `generate` gives.
  std::vector<Generation> generate_many(std::span<const Token> prompt, int samples,
                                        const GenerateOptions& options = {});

  // The log-probability of each of tokens[first...], given those before it. `first` is at least 1.
  std::vector<float> score(std::span<const Token> tokens, int first = 1);

  // A vector for each text, pooled as the model's files or the option `pooling` say. The texts share steps.
  std::vector<std::vector<float>> embed(std::span<const std::vector<Token>> texts,
                                        const EmbedOptions& options = {});

  CacheUse cache_use() const;

  Sequence sequence();  // an empty one

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace octavo
