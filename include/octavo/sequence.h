#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "octavo/generation.h"

namespace octavo {

namespace engine {
class Runtime;
}

// A list of tokens with its KV in an engine's cache. After any operations, its results have the bits of a
// fresh run over its tokens. Only `reorder` is an exception. A call that throws leaves the tokens unchanged.
//
// One thread may use a sequence at a time, and its own callbacks must not use it. Calls on different
// sequences are batched. It keeps its model loaded, so it may outlive the Engine.
class Sequence {
 public:
  Sequence(Sequence&&) noexcept;
  Sequence& operator=(Sequence&&) noexcept;
  ~Sequence();

  std::span<const Token> tokens() const;  // Valid until the sequence changes.
  int size() const;

  // Returns the new tokens' features of the layers asked for, as `features` does, without running them twice.
  std::vector<float> append(std::span<const Token> tokens, std::span<const int> feature_layers = {});

  // The logits for the next token. Valid until the next call on this sequence.
  std::span<const float> logits();

  // Hidden states, as [tokens from `first`, layers, hidden size]. Layer l means the input of that layer, and
  // the number of layers means the last layer's output, before the final norm.
  std::vector<float> features(std::span<const int> layers, int first = 0);

  // Appends the answer's tokens, including the end token.
  Generation generate(const GenerateOptions& options = {});

  // The fork shares all KV pages. Either sequence copies at most one page when it next grows.
  Sequence fork() const;

  void rewind(int size);  // Keeps the first `size` tokens.
  void reset();

  // Runs candidates in one pass and returns their logits, as [tokens, vocabulary]. parents[i] is an earlier
  // candidate, or -1 for the end of the sequence. They are no part of the sequence until `accept`, and any
  // call but tokens, size, fork and save drops them.
  std::vector<float> append_tree(std::span<const Token> tokens, std::span<const int> parents);

  // Appends one branch of the candidates, given from its root down. An empty path takes none.
  void accept(std::span<const int> path);

  // Slot destinations[i] gets the token, keys and values that slot sources[i] had before the call. Keys keep
  // their rotation. From the lowest changed slot on, the sequence is never shared as a prefix and never
  // evicted.
  void reorder(std::span<const int> sources, std::span<const int> destinations);

  void save(const std::filesystem::path& path) const;
  void load(const std::filesystem::path& path);  // Replaces the sequence's contents.

 private:
  friend class engine::Runtime;
  explicit Sequence(std::shared_ptr<engine::Runtime> runtime);

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace octavo
