#include "engine/speculation/model_drafter.h"

#include <array>
#include <bit>
#include <utility>

#include "base/math.h"
#include "sampling/log_softmax.h"
#include "sampling/top_k.h"

namespace octavo::engine {
namespace {

constexpr std::size_t kSpareTokens =
    4096;  // The sequence grows in large steps, so that decoding seldom allocates.

// Runs the sequence's new tokens, and then one draft token in each step. The KV of draft tokens lies in
// reserved slots and never reaches the prefix tree, so those that are accepted run again in the next job.
class DraftJob final : public Job {
 public:
  DraftJob(cache::KvSequence& sequence, draft::TokenTree& tree, int vocabulary, int max_length,
           bool is_recurrent)
      : Job(sequence),
        tree_(tree),
        vocabulary_(vocabulary),
        slots_(std::min(sequence.size() + tree.max_depth(), max_length)),
        is_recurrent_(is_recurrent) {}

  Demand demand() const override {
    if (tip_ >= 0) {
      // A recurrent state stays at the sequence's end, so the tip's ancestors run again.
      const int depth = tree_.candidates()[tip_].depth, rows = is_recurrent_ ? depth : 1;
      return {sequence.size() + depth - rows, rows, slots_, backend::Stage::generate, !is_recurrent_};
    }
    Demand demand = plain_demand(sequence.size() - 1, backend::Stage::prefill);
    if (demand.rows <= tree_.max_depth()) demand.stage = backend::Stage::generate;
    demand.slots = slots_;
    return demand;
  }

  void fill_rows(int past, std::span<backend::Row> rows) const override {
    if (tip_ < 0) fill_plain_rows(past, rows);
    for (int row = static_cast<int>(rows.size()) - 1, node = tip_; row >= 0 && node >= 0; --row) {
      rows[row] = {.token = tree_.candidates()[node].token, .position = past + row, .parent = row - 1};
      node = tree_.candidates()[node].parent;
    }
    rows.back().wants_logits = rows.back().position >= sequence.size() - 1;
  }

  void consume(const Outputs& outputs) override {
    if (outputs.logits.empty()) return;
    ++passes;
    const std::span<const float> logits = outputs.logits.first(vocabulary_);
    const sampling::LogSoftmax softmax(logits);
    const int parent = std::exchange(tip_, static_cast<int>(tree_.candidates().size()));
    for (const Token token : sampling::top_k_indices<draft::kDraftTopK>(logits))
      tree_.add(parent, token, base::math::exp_float(softmax.logprob(logits[token])));
    done = !tree_.wants_children(tip_) || sequence.size() + passes > slots_;
  }

  int passes = 0;

 private:
  draft::TokenTree& tree_;
  int vocabulary_;
  int slots_;
  bool is_recurrent_;
  int tip_ = -1;  // The candidate to run next, or -1 while the sequence's own tokens run.
};

}  // namespace

int ModelDrafter::propose(std::span<const Token> tokens, draft::TokenTree& tree,
                          const std::stop_token& interrupt) {
  Runtime& runtime = handle_.runtime();
  if (std::ssize(tokens) > runtime.max_length()) return 0;
  const int vocabulary = std::min(runtime.spec().vocabulary_size, target_vocabulary_);
  std::vector<Token>& own = handle_.sequence().tokens;
  own.reserve(std::min<std::size_t>(std::bit_ceil(tokens.size() + kSpareTokens), runtime.max_length()));
  for (const Token token : tokens.subspan(own.size())) own.push_back(token < vocabulary ? token : 0);
  DraftJob job(handle_.sequence(), tree, vocabulary, runtime.max_length(), runtime.spec().is_recurrent());
  runtime.steps().run(std::array<Job*, 1>{&job}, interrupt);
  return job.passes;
}

}  // namespace octavo::engine
