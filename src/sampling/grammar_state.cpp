#include "sampling/grammar_state.h"

#include <xgrammar/xgrammar.h>

#include <algorithm>

#include "base/fail.h"

namespace octavo::sampling {
namespace {

using schema::Check;
using schema::Progress;

constexpr std::string_view kOpeningBytes = "[{\"\n=";  // A check can start only at one of these.
constexpr int kMaxLookahead = 1000;                    // In bytes.

// Gives the byte to each check, and drops those that it closes. Returns false if it violates one.
bool read(std::vector<Check>& open, char byte) {
  bool holds = true;
  for (auto check = open.begin(); check != open.end();) {
    const Progress progress = std::visit([&](auto& kind) { return kind.read(byte); }, *check);
    holds = holds && progress != Progress::violated;
    check = progress == Progress::open ? check + 1 : open.erase(check);
  }
  return holds;
}

bool fits(schema::LengthLimit limit, std::string_view bytes) {
  for (const char byte : bytes) {
    if (const Progress progress = limit.read(byte); progress != Progress::open)
      return progress == Progress::closed;
  }
  return limit.can_pause();
}

}  // namespace

GrammarState::GrammarState(const Grammar& grammar)
    : grammar_(grammar),
      matcher_(std::make_shared<xgrammar::GrammarMatcher>(*grammar.compiled)),
      mask_(grammar.tokens->utf8.allowed(Utf8Masks::kBetweenCharacters).size()) {}

// The checks rule out few tokens, and are too slow to try on all. So a token is drawn first, and drawn again
// without it if it fails them.
SampledToken GrammarState::sample(Sampler& sampler, std::span<const float> logits, int position) {
  fill_mask();
  for (int attempt = 0;; ++attempt) {
    if (std::ranges::count(mask_, 0U) == std::ssize(mask_)) {
      fail(ErrorKind::invalid_input,
           "the schema leads to a place where no token fits; check that it has a solution");
    }
    const SampledToken choice = sampler.propose(logits, position, mask_, attempt);
    if (try_advance(choice.token)) {
      sampler.accept(choice.token);
      return choice;
    }
    remove(choice.token);
    if (attempt == 0) remove_too_long_tokens();
  }
}

bool GrammarState::try_token(Token token) {
  fill_mask();
  return is_allowed(mask_, token) && try_advance(token);
}

void GrammarState::fill_mask() {
  std::int64_t words = std::ssize(mask_);
  DLTensor tensor{.data = mask_.data(),
                  .device = {kDLCPU, 0},
                  .ndim = 1,
                  .dtype = xgrammar::GetBitmaskDLType(),
                  .shape = &words};
  matcher_->FillNextTokenBitmask(&tensor);
  std::ranges::transform(mask_, grammar_.tokens->utf8.allowed(utf8_state_), mask_.begin(), std::bit_and());
}

bool GrammarState::try_advance(Token token) {
  if (!grammar_.checks.empty() && std::ranges::count(grammar_.tokens->ends, token) == 0) {
    std::vector<Check> open = open_checks_;
    if (!update_checks(token, open)) return false;
    open_checks_ = std::move(open);
  }
  utf8_state_ = grammar_.tokens->utf8.after(utf8_state_, token);
  if (!matcher_->AcceptToken(token))
    fail(ErrorKind::internal, "the grammar refused a token that it had allowed");
  return true;
}

// Walks the matcher through the token's bytes and back. Returns whether the checks can still be met.
bool GrammarState::update_checks(Token token, std::vector<Check>& open) {
  bool holds = true;
  int accepted = 0;
  for (const char byte : grammar_.tokens->pieces[token]) {
    const bool may_open = kOpeningBytes.find(byte) != kOpeningBytes.npos;
    const std::size_t known = may_open ? matcher_->GetCaptures(false).size() : 0;
    if (!matcher_->AcceptString({byte})) break;  // A structural tag may take a token by its id.
    ++accepted;
    holds = holds && read(open, byte);
    if (!may_open) continue;
    const auto captures = matcher_->GetCaptures(false);
    for (const auto& [name, text] : std::span(captures).subspan(known)) {
      if (const auto check = grammar_.checks.find(name); check != grammar_.checks.end())
        open.push_back(check->second);
    }
  }
  holds = holds && std::ranges::all_of(open, [&](const Check& check) {
            const auto* members = std::get_if<schema::DistinctMembers>(&check);
            return members != nullptr ? can_differ(*members, 0)
                                      : std::get<schema::LengthLimit>(check).can_pause();
          });
  matcher_->Rollback(accepted);
  return holds;
}

// Whether the grammar lets the current member become different from all the earlier ones.
bool GrammarState::can_differ(const schema::DistinctMembers& members, int depth) {
  if (!members.may_be_repeating() || depth == kMaxLookahead) return true;
  for (const bool follows_earlier : {false, true}) {  // First try the bytes that need no further search.
    for (int value = ' '; value < 256; ++value) {
      const char byte = static_cast<char>(value);
      if ((byte == ' ' && !members.is_in_string()) || !matcher_->AcceptString({byte})) continue;
      schema::DistinctMembers after = members;
      const Progress progress = after.read(byte);
      const bool differs = progress == Progress::closed ||
                           (progress == Progress::open && after.may_be_repeating() == follows_earlier &&
                            can_differ(after, depth + 1));
      matcher_->Rollback(1);
      if (differs) return true;
    }
  }
  return false;
}

// At a string's limit nearly every token fails, and drawing them one by one would take too long.
void GrammarState::remove_too_long_tokens() {
  const std::vector<std::string>& pieces = grammar_.tokens->pieces;
  for (const Check& check : open_checks_) {
    const auto* limit = std::get_if<schema::LengthLimit>(&check);
    for (Token token = 0; limit != nullptr && token < std::ssize(pieces); ++token) {
      if (is_allowed(mask_, token) && !fits(*limit, pieces[token])) remove(token);
    }
  }
}

}  // namespace octavo::sampling
