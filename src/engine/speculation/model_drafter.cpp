#include "engine/speculation/model_drafter.h"

#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "sampling/likeliest.h"
#include "sampling/log_softmax.h"

namespace octavo::engine {
namespace {

// Catches up with the track, and then runs one guess in each step. Guesses lie in reserved slots, so they
// never reach the prefix tree; those that prove right are run again with the next catching up.
class GuessingJob final : public Job {
 public:
  GuessingJob(cache::Track& track, draft::TokenTree& tree, int vocabulary, int most_slots)
      : Job(track),
        tree_(tree),
        vocabulary_(vocabulary),
        slots_(std::min(track.size() + tree.most_depth(), most_slots)) {}

  Demand demand() const override {
    if (tip_ >= 0)
      return {track.size() + tree_.candidates()[tip_].depth - 1, 1, slots_, backend::Stage::generate};
    Demand demand = plain_demand(track.size() - 1, backend::Stage::prefill);
    if (demand.rows <= tree_.most_depth()) demand.stage = backend::Stage::generate;
    demand.slots = slots_;
    return demand;
  }

  void describe(int past, std::span<backend::Row> rows) const override {
    if (tip_ >= 0) {
      rows[0] = {.token = tree_.candidates()[tip_].token, .position = past};
    } else {
      describe_plain(past, rows);
    }
    rows.back().wants_logits = rows.back().position >= track.size() - 1;
  }

  void take(const Outputs& outputs) override {
    if (outputs.logits.empty()) return;
    ++passes;
    const std::span<const float> logits = outputs.logits.first(vocabulary_);
    const sampling::LogSoftmax softmax(logits);
    const int parent = std::exchange(tip_, static_cast<int>(tree_.candidates().size()));
    for (const Token token : sampling::likeliest<draft::kChildren>(logits))
      tree_.add(parent, token, std::exp(softmax.of(logits[token])));
    done = !tree_.wants_children(tip_) || track.size() + passes > slots_;
  }

  int passes = 0;

 private:
  draft::TokenTree& tree_;
  int vocabulary_;
  int slots_;
  int tip_ = -1;  // the candidate to run next
};

}  // namespace

int ModelDrafter::propose(std::span<const Token> tokens, draft::TokenTree& tree) {
  Runtime& runtime = *lease_.runtime();
  if (std::ssize(tokens) > runtime.most_tokens()) return 0;
  const int vocabulary = std::min(runtime.spec().vocabulary_size, target_vocabulary_);
  std::vector<Token>& known = lease_.track().tokens;
  known.reserve(
      std::min(std::bit_ceil(tokens.size() + 4096), static_cast<std::size_t>(runtime.most_tokens())));
  for (const Token token : tokens.subspan(known.size())) known.push_back(token < vocabulary ? token : 0);
  GuessingJob job(lease_.track(), tree, vocabulary, runtime.most_tokens());
  runtime.run(std::array<Job*, 1>{&job});
  return job.passes;
}

}  // namespace octavo::engine
