#pragma once

#include <vector>

#include "engine/jobs/job.h"
#include "octavo/generation.h"

// The jobs that run given tokens and collect the outputs, without sampling.
namespace octavo::engine {

// Computes the KV of the whole sequence. It gives the last token's logits, and the features of `layers` for
// the tokens from `first` on.
class AppendJob final : public Job {
 public:
  AppendJob(cache::KvSequence& sequence, std::span<const int> layers, int first);

  Demand demand() const override;
  void fill_rows(int past, std::span<backend::Row> rows) const override;
  std::span<const int> feature_layers() const override { return layers_; }
  void consume(const Outputs& outputs) override;

  std::vector<float> logits;
  std::vector<float> features;

 private:
  std::span<const int> layers_;
  int next_output_;  // The first position whose outputs are still wanted.
};

// Gives the log-probability of each of `targets`. The last target follows the sequence's last token, the one
// before it the token before that, and so on.
class ScoreJob final : public Job {
 public:
  ScoreJob(cache::KvSequence& sequence, std::span<const Token> targets, int top_logprobs = 0)
      : Job(sequence), targets_(targets), top_logprobs_(top_logprobs) {}

  Demand demand() const override;
  void fill_rows(int past, std::span<backend::Row> rows) const override;
  void consume(const Outputs& outputs) override;

  Scores scores;

 private:
  int next_output() const {
    return sequence.size() - static_cast<int>(targets_.size() - scores.logprobs.size());
  }

  std::span<const Token> targets_;
  int top_logprobs_;
};

// Runs a tree of candidates after the sequence, in one step. Their KV stays in the sequence's reserved slots.
class TreeJob final : public Job {
 public:
  TreeJob(cache::KvSequence& sequence, std::span<const Token> tokens, std::span<const int> parents)
      : Job(sequence), tokens_(tokens), parents_(parents) {}

  Demand demand() const override;
  void fill_rows(int past, std::span<backend::Row> rows) const override;
  void consume(const Outputs& outputs) override;
  bool keeps_reserved_slots() const override { return true; }

  std::vector<float> logits;

 private:
  std::span<const Token> tokens_;
  std::span<const int> parents_;
};

}  // namespace octavo::engine
