#pragma once

#include "sampling/grammar.h"

namespace xgrammar {
class GrammarMatcher;
}

namespace octavo::sampling {

// One answer's position in its grammar. Unlike the rest of a scheduler step, it allocates.
class GrammarState {
 public:
  explicit GrammarState(const Grammar& grammar);

  // Samples a token that the grammar and its checks allow, and moves past it.
  SampledToken sample(Sampler& sampler, std::span<const float> logits, int position);

  // Moves past a token if the grammar and its checks allow it, and returns whether they do.
  bool try_token(Token token);

 private:
  void fill_mask();
  bool try_advance(Token token);
  bool update_checks(Token token, std::vector<schema::Check>& open);
  bool can_differ(const schema::DistinctMembers& members, int depth);
  void remove_too_long_tokens();
  void remove(Token token) { mask_[token / 32] &= ~(1U << (token % 32)); }

  Grammar grammar_;
  std::shared_ptr<xgrammar::GrammarMatcher> matcher_;
  Utf8Masks::State utf8_state_ = Utf8Masks::kBetweenCharacters;
  std::vector<schema::Check> open_checks_;  // Those of the values that the answer is inside.
  std::vector<std::uint32_t> mask_;
};

}  // namespace octavo::sampling
