#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sampling/sampler.h"
#include "sampling/utf8_masks.h"

namespace xgrammar {
class CompiledGrammar;
class GrammarCompiler;
class GrammarMatcher;
}  // namespace xgrammar

namespace octavo::sampling {

// A grammar for constrained decoding, compiled for one vocabulary. Threads may share it.
struct Grammar {
  std::shared_ptr<const xgrammar::CompiledGrammar> compiled;
  std::shared_ptr<const Utf8Masks> utf8;
};

// Compiles grammars, and caches the recent ones. It throws for a constraint that it cannot enforce. Threads
// may share it.
class GrammarCompiler {
 public:
  GrammarCompiler(int vocabulary_size, const std::function<std::string_view(Token)>& bytes,
                  const std::vector<Token>& end_tokens);

  Grammar json(std::string_view schema) const;
  Grammar structural_tag(std::string_view tag) const;

 private:
  Grammar compile(const std::string& tag) const;

  std::shared_ptr<const Utf8Masks> utf8_;
  std::shared_ptr<xgrammar::GrammarCompiler> compiler_;
};

// One answer's position in its grammar. Unlike the rest of a scheduler step, it allocates.
class GrammarState {
 public:
  explicit GrammarState(const Grammar& grammar);

  TokenMask allowed();  // The tokens that may come next: at least one. The mask is valid until the next call.
  void advance(Token token);

 private:
  std::shared_ptr<xgrammar::GrammarMatcher> matcher_;
  std::shared_ptr<const Utf8Masks> utf8_;
  Utf8Masks::State utf8_state_ = Utf8Masks::kBetweenCharacters;
  std::vector<std::uint32_t> mask_;
};

}  // namespace octavo::sampling
