#pragma once

#include <algorithm>
#include <random>

#include "sampling/grammar_state.h"

namespace octavo::sampling {

// Stands in for a model that writes under a grammar. Its tokens are the bytes and some longer pieces, and the
// byte 0 ends an answer.
class Writer {
 public:
  explicit Writer(const std::vector<std::string>& longer_pieces)
      : pieces_(with_bytes(longer_pieces)),
        compiler_(size(), [&](Token token) { return std::string_view(pieces_[token]); }, {kEnd}) {}

  const GrammarCompiler& compiler() const { return compiler_; }

  // Always prefers the longest piece that continues `text`.
  bool can_write(const Grammar& grammar, std::string_view text) const {
    GrammarState state(grammar);
    Sampler sampler({.temperature = 0}, 0, size(), {});
    for (Token wanted = -1; wanted != kEnd;
         text.remove_prefix(std::min(text.size(), pieces_[wanted].size()))) {
      wanted = kEnd;
      for (Token token = 1; token < size(); ++token) {
        if (text.starts_with(pieces_[token]) && pieces_[token].size() >= pieces_[wanted].size())
          wanted = token;
      }
      std::vector<float> logits(size());
      logits[wanted] = 1;
      if (state.sample(sampler, logits, 0).token != wanted) return false;
    }
    return true;
  }

  // A random answer, or nothing if it does not end. Each walk has its own tastes, and ending grows likelier.
  // It mostly follows `hint`, and so finds text that a pattern insists on.
  std::optional<std::string> walk(const Grammar& grammar, std::uint64_t seed, std::string_view hint) const {
    GrammarState state(grammar);
    Sampler sampler({.temperature = 1, .top_k = 0, .top_p = 1, .seed = seed}, 0, size(), {});
    std::mt19937_64 random(seed);
    std::vector<float> logits(size());
    std::ranges::generate(logits, [&] { return static_cast<float>(random() % 64) / 8; });
    std::string text;
    for (int position = 0; position < kMaxTokens; ++position) {
      for (const char closing : {'"', ']', '}', '\0'}) logits[closing] += position < 150 ? 0.1F : 0;
      std::vector<float> hinted = logits;
      const Token wanted = hint.empty() ? -1 : static_cast<unsigned char>(hint.front());
      if (wanted > 0 && random() % 8 != 0) hinted[wanted] = 100;
      const Token token = state.sample(sampler, hinted, position).token;
      if (token == wanted) hint.remove_prefix(1);
      if (token == kEnd) return text;
      text += pieces_[token];
    }
    return std::nullopt;
  }

 private:
  static constexpr Token kEnd = 0;
  static constexpr int kMaxTokens = 1500;

  static std::vector<std::string> with_bytes(const std::vector<std::string>& more) {
    std::vector<std::string> pieces(256);
    for (int byte = 0; byte < 256; ++byte) pieces[byte] = static_cast<char>(byte);
    pieces.insert(pieces.end(), more.begin(), more.end());
    return pieces;
  }

  int size() const { return static_cast<int>(pieces_.size()); }

  std::vector<std::string> pieces_;
  GrammarCompiler compiler_;
};

}  // namespace octavo::sampling
