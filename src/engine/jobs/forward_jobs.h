#pragma once

#include <vector>

#include "engine/schedule/job.h"

// The jobs that run given tokens and collect what comes out.
namespace octavo::engine {

// Stores the whole track. It gives the last token's logits, and the features of the tokens from `first`.
class AppendJob final : public Job {
 public:
  AppendJob(cache::Track& track, std::span<const int> layers, int first);

  Demand demand() const override;
  void describe(int past, std::span<backend::Row> rows) const override;
  std::span<const int> feature_layers() const override { return layers_; }
  void take(const Outputs& outputs) override;

  std::vector<float> logits, features;

 private:
  std::span<const int> layers_;
  int next_output_;
};

// The log-probability of each of `targets`, which follow the track's last tokens one by one.
class ScoreJob final : public Job {
 public:
  ScoreJob(cache::Track& track, std::span<const Token> targets) : Job(track), targets_(targets) {}

  Demand demand() const override;
  void describe(int past, std::span<backend::Row> rows) const override;
  void take(const Outputs& outputs) override;

  std::vector<float> logprobs;

 private:
  int next_output() const { return track.size() - static_cast<int>(targets_.size() - logprobs.size()); }

  std::span<const Token> targets_;
};

// Runs a tree of candidates after the track, in one step. Their keys and values stay in reserved slots.
class TreeJob final : public Job {
 public:
  TreeJob(cache::Track& track, std::span<const Token> tokens, std::span<const int> parents)
      : Job(track), tokens_(tokens), parents_(parents) {}

  Demand demand() const override;
  void describe(int past, std::span<backend::Row> rows) const override;
  void take(const Outputs& outputs) override;
  bool keeps_reservation() const override { return done && !error; }

  std::vector<float> logits;

 private:
  std::span<const Token> tokens_;
  std::span<const int> parents_;
};

}  // namespace octavo::engine
