#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sampling/sampler.h"
#include "sampling/schema/checks.h"
#include "sampling/utf8_masks.h"

namespace xgrammar {
class CompiledGrammar;
class GrammarCompiler;
}  // namespace xgrammar

namespace octavo::sampling {

// A vocabulary, as grammars see it.
struct GrammarTokens {
  std::vector<std::string> pieces;
  std::vector<Token> ends;
  Utf8Masks utf8{pieces};
};

// A grammar for constrained decoding, compiled for one vocabulary. Threads may share it.
struct Grammar {
  std::shared_ptr<const xgrammar::CompiledGrammar> compiled;
  std::shared_ptr<const GrammarTokens> tokens;
  schema::Checks checks;
};

// Compiles grammars, and caches the recent ones. It throws for a constraint that it cannot enforce. Threads
// may share it.
class GrammarCompiler {
 public:
  GrammarCompiler(int vocabulary_size, const std::function<std::string_view(Token)>& bytes,
                  const std::vector<Token>& end_tokens);

  Grammar json(std::string_view schema) const;
  Grammar structural_tag(std::string_view tag) const;
  Grammar gbnf(const std::string& rules) const;
  Grammar regex(const std::string& pattern) const;

 private:
  Grammar compile(formats::OrderedJson tag, std::string_view what = "the schema") const;
  Grammar compile_ebnf(std::string ebnf, std::string_view what) const;

  std::shared_ptr<const GrammarTokens> tokens_;
  std::shared_ptr<xgrammar::GrammarCompiler> compiler_;
};

}  // namespace octavo::sampling
