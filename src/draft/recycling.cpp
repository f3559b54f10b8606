#include "draft/recycling.h"

#include <utility>

#include "base/math.h"
#include "sampling/top_k.h"

namespace octavo::draft {
namespace {

// The shares were chosen on SmolLM2 1.7B's answers to prompts that the benchmark does not use. The tuner
// calibrates the probabilities that result.
constexpr float kTableShareBesideRivals = 0.75F;
constexpr float kRivalsShare = 0.8F;
constexpr float kAnyTokenShare = 0.3F;
// What followed a token in the same passage predicts far better than what followed it long ago.
constexpr float kDecay = 0.75F, kAnyTokenDecay = 0.995F;
// A prediction is reused in another context, so its runners-up count more.
constexpr float kFlattening = 0.5F;

constexpr float kMinAcceptance = 0.004F;  // No row is cheap enough for a less likely candidate.
constexpr Token kNoToken = -1;
constexpr Token kAnyToken = -1;  // Its entry in the table has the tokens that are frequent anywhere.

std::array<Successor, kDraftTopK> likeliest(std::span<const float> logits) {
  const std::array<int, kDraftTopK> tokens = sampling::top_k_indices<kDraftTopK>(logits);
  std::array<Successor, kDraftTopK> successors;
  float total = 0;
  for (int i = 0; i < kDraftTopK; ++i) {
    successors[i] = {tokens[i], base::math::exp_float((logits[tokens[i]] - logits[tokens[0]]) * kFlattening)};
    total += successors[i].weight;
  }
  for (Successor& successor : successors) successor.weight /= total;
  return successors;
}

}  // namespace

RecyclingDrafter::RecyclingDrafter(std::shared_ptr<SuccessorTable> table, std::uint64_t scope)
    : table_(std::move(table)), scope_(scope) {
  predictions_.reserve(1 + kMaxDraftTokens);
  guesses_.reserve(1 + 2 * SuccessorTable::Entry().successors.size() + predictions_.capacity() * kDraftTopK);
  unexpanded_.reserve(TokenTree::kMaxCandidates);
}

void RecyclingDrafter::observe(const Verification& verification) {
  const std::size_t vocabulary = verification.logits.size() / (1 + verification.candidates.size());
  std::span<const float> logits = verification.logits;
  predictions_.assign(1, {verification.root, false, likeliest(logits.first(vocabulary))});
  for (const Candidate& candidate : verification.candidates) {
    logits = logits.subspan(vocabulary);
    predictions_.push_back(
        {candidate.token, candidate.depth == verification.accepted + 1, likeliest(logits.first(vocabulary))});
  }
}

void RecyclingDrafter::guess(Token token, float probability) {
  const auto known = std::ranges::find(guesses_, token, &Successor::token);
  (known == guesses_.end() ? guesses_.emplace_back(Successor{token}) : *known).weight += probability;
}

// It uses more of `share` the more observations the table has, and returns how much.
float RecyclingDrafter::guess_from_table(Token parent, float share) {
  const SuccessorTable::Entry& entry = table_->find(scope_, parent);
  const float factor = share / (entry.observations + 1);
  for (const Successor& successor : entry.successors) guess(successor.token, successor.weight * factor);
  return factor * entry.observations;
}

void RecyclingDrafter::guess_from_rivals(float share) {
  const auto rivals = static_cast<float>(std::ranges::count(predictions_, true, &Prediction::is_rival));
  for (const Prediction& prediction : predictions_) {
    if (!prediction.is_rival) continue;
    for (const Successor& successor : prediction.successors)
      guess(successor.token, successor.weight * share / (rivals + 0.5F));
  }
}

// Makes the guesses children of `parent`, and returns the child whose token is `matched`, or -1.
int RecyclingDrafter::add_guesses(TokenTree& tree, int parent, Token matched) {
  const float reached = parent < 0 ? 1 : tree.candidates()[parent].acceptance;
  int matched_child = -1;
  for (const auto [token, probability] : guesses_) {
    if (reached * probability < kMinAcceptance || tree.room() == 0) continue;
    unexpanded_.push_back(tree.add(parent, token, probability));
    if (token == matched) matched_child = unexpanded_.back();
  }
  return matched_child;
}

int RecyclingDrafter::propose(std::span<const Token> tokens, TokenTree& tree,
                              const std::stop_token& /*interrupt*/) {
  for (const Prediction& prediction : predictions_)
    table_->observe(scope_, prediction.after, prediction.successors, kDecay);
  if (!predictions_.empty())
    table_->observe(scope_, kAnyToken, predictions_.front().successors, kAnyTokenDecay);
  const NgramMatch match(tokens);
  int match_tip = -1;  // The deepest node that continues the match.
  const auto expand = [&](int node, Token token, int depth) {
    const bool is_on_match = match.exists() && node == match_tip;
    const bool has_rivals = node < 0 && std::ranges::any_of(predictions_, &Prediction::is_rival);
    guesses_.clear();
    if (is_on_match) guess(match.next(depth), match.probability(depth));
    float rest = is_on_match ? 1 - guesses_.front().weight : 1;
    rest -= guess_from_table(token, has_rivals ? rest * kTableShareBesideRivals : rest);
    if (has_rivals) guess_from_rivals(rest * kRivalsShare);
    guess_from_table(kAnyToken, rest * kAnyTokenShare);
    const int child = add_guesses(tree, node, is_on_match ? match.next(depth) : kNoToken);
    if (is_on_match) match_tip = child;
  };

  unexpanded_.clear();
  expand(-1, tokens.back(), 0);
  while (!unexpanded_.empty()) {
    const auto best = std::ranges::max_element(unexpanded_, {},
                                               [&](int node) { return tree.candidates()[node].acceptance; });
    const int node = std::exchange(*best, unexpanded_.back());
    unexpanded_.pop_back();
    if (tree.wants_children(node)) expand(node, tree.candidates()[node].token, tree.candidates()[node].depth);
  }
  predictions_.clear();
  return 0;
}

}  // namespace octavo::draft
