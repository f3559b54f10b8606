#include <gtest/gtest.h>

#include <random>

#include "draft/ngram.h"
#include "draft/tuner.h"

namespace octavo::draft {
namespace {

std::string ngram_draft(std::string_view text) {
  const Calibration calibration;
  TokenTree tree(calibration);
  tree.restart(5, 0);
  NgramDrafter().propose(std::vector<Token>(text.begin(), text.end()), tree, {});
  std::string draft;
  for (const Candidate& candidate : tree.candidates()) draft += static_cast<char>(candidate.token);
  return draft;
}

TEST(Ngram, ContinuesTheLongestAndThenTheLatestMatch) {
  EXPECT_EQ(ngram_draft("the cat sat; a hat fell; the cat"), " sat;");
  EXPECT_EQ(ngram_draft("a1234567a7654321a"), "76543");
  EXPECT_EQ(ngram_draft("xabab"), "ababa");
  EXPECT_EQ(ngram_draft("abc"), "");
  EXPECT_EQ(ngram_draft("a"), "");
}

TEST(TokenTree, RankingKeepsEachPathAndPutsParentsFirst) {
  std::mt19937 random(1);
  const Calibration calibration;
  TokenTree tree(calibration);
  std::vector<int> parents;
  for (int i = 0; i < 100; ++i) {
    parents.push_back(static_cast<int>(random() % (i + 1)) - 1);
    tree.add(parents.back(), i, static_cast<float>(random() % 5) / 4);
  }
  tree.rank();
  const std::span<const Candidate> ranked = tree.candidates();
  for (int i = 0; i < 100; ++i) {
    ASSERT_LT(ranked[i].parent, i);
    EXPECT_EQ(ranked[i].parent < 0 ? -1 : ranked[ranked[i].parent].token, parents[ranked[i].token]);
    EXPECT_LE(ranked[i].acceptance, ranked[std::max(i - 1, 0)].acceptance);
  }
}

struct Machine {
  int free_rows;  // The rows that cost nothing, because memory bandwidth is the limit.
  double row_cost;
  double pass_cost;  // Of one forward pass of the drafter.

  double step(int rows) const { return 1 + 0.01 * (rows - 1) + row_cost * std::max(rows - free_rows, 0); }
};

// The speed-up on a made-up machine, whose speed drifts and jitters, with a drafter that always claims 0.7.
double simulate(const Machine& machine, double hit_rate) {
  std::mt19937 random(2);
  const auto uniform = [&] { return static_cast<double>(random() % 1000) / 1000; };
  Tuner tuner({});
  TokenTree tree(tuner.calibration());
  double tokens = 0, time = 0;
  for (int step = 0; step < 3000; ++step) {
    Tuner::Round round;
    const bool drafts = tuner.begin(tree, 100);
    for (int tip = -1; drafts && (tip < 0 || tree.wants_children(tip));) tip = tree.add(tip, 0, 0.7F);
    const double unit = (step / 200 % 2 == 0 ? 10 : 16) * (0.9 + 0.2 * uniform());
    round.drafter_passes = machine.pass_cost > 0 ? static_cast<int>(tree.candidates().size()) : 0;
    round.drafter_ms = round.drafter_passes * machine.pass_cost * unit;
    if (drafts) round.best_acceptance = tree.candidates().front().acceptance;
    round.verified = tuner.choose(tree.candidates());
    tuner.observe_step(1 + round.verified, 1, machine.step(1 + round.verified) * unit);
    for (const Candidate& candidate : tree.candidates()) {
      const bool hit = uniform() < hit_rate;
      tuner.observe_candidate(candidate, hit);
      if (!hit || round.accepted == round.verified) break;
      ++round.accepted;
    }
    if (drafts) tuner.observe_round(round);
    tokens += 1 + round.accepted;
    time += machine.step(1 + round.verified) + round.drafter_ms / unit;
  }
  return tokens / time;
}

TEST(Tuner, ComesCloseToTheBestFixedChainOrToNoDrafting) {
  for (const Machine& machine :
       {Machine{6, 0.12, 0}, Machine{6, 0.12, 0.1}, Machine{1, 0.35, 0}, Machine{1, 0.35, 0.4}}) {
    for (const double hit_rate : {0.0, 0.3, 0.7, 0.95}) {
      double best = 1, tokens = 1, chance = 1;
      for (int length = 1; length <= 16; ++length) {
        tokens += chance *= hit_rate;
        best = std::max(best, tokens / (machine.step(1 + length) + length * machine.pass_cost));
      }
      EXPECT_GT(simulate(machine, hit_rate), std::max(0.9 * best, 0.97))
          << machine.row_cost << " " << machine.pass_cost << " " << hit_rate;
    }
  }
}

}  // namespace
}  // namespace octavo::draft
