#include <gtest/gtest.h>

#include <random>

#include "draft/ngram.h"
#include "draft/recycling.h"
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

// Tells the drafter that the model has predicted `pair[1]` after `pair[0]`.
void show_prediction(Drafter& drafter, std::string_view pair) {
  std::array<float, 128> logits{};
  logits[pair[1]] = 20;
  drafter.observe({pair[0], {}, logits, 0});
}

// The likeliest path of at most five tokens.
std::string likeliest_draft(Drafter& drafter, std::string_view text) {
  const Calibration calibration;
  TokenTree tree(calibration);
  tree.restart(5, 0);
  drafter.propose(std::vector<Token>(text.begin(), text.end()), tree, {});
  tree.rank();
  std::string draft;
  for (int i = 0, tip = -1; i < std::ssize(tree.candidates()); ++i) {
    if (tree.candidates()[i].parent != tip) continue;
    draft += static_cast<char>(tree.candidates()[i].token);
    tip = i;
  }
  return draft;
}

class FixedDrafter final : public Drafter {
 public:
  int propose(std::span<const Token> /*tokens*/, TokenTree& tree,
              const std::stop_token& /*interrupt*/) override {
    tree.add(-1, '!', 0.5F);
    tree.add(tree.add(-1, ' ', 0.3F), 'x', 0.5F);
    return 2;
  }
};

TEST(Ngram, JoinsAnotherDraftersTreeWithoutRepeatingACandidate) {
  NgramDrafter joined(std::make_unique<FixedDrafter>());
  EXPECT_EQ(likeliest_draft(joined, "the old cat sat; the old cat"), " sat;");
  EXPECT_EQ(likeliest_draft(joined, "it is; t"), "!");

  const Calibration calibration;
  TokenTree tree(calibration);
  tree.restart(2, 0);
  EXPECT_EQ(joined.propose(std::vector<Token>{1, 2, 3, ' ', 'x', 1, 2, 3}, tree, {}), 2);
  ASSERT_EQ(tree.candidates().size(), 3);
  EXPECT_GT(tree.candidates()[1].probability, 0.45);
  EXPECT_FLOAT_EQ(tree.candidates()[2].acceptance,
                  tree.candidates()[1].probability * tree.candidates()[2].probability);
}

TEST(Recycling, ChainsThePredictionsOfEarlierAnswersOfItsOwnScopeAlone) {
  const auto table = std::make_shared<SuccessorTable>();
  RecyclingDrafter earlier(table, 1000), later(table, 1000), strangers(table, 1000 + (1 << 20));
  for (const std::string_view pair : {"ca", "at", "ts"}) {
    show_prediction(earlier, pair);
    likeliest_draft(earlier, "x");
  }
  EXPECT_EQ(likeliest_draft(later, "c").substr(0, 3), "ats");
  EXPECT_EQ(likeliest_draft(strangers, "c"), "");
}

TEST(Recycling, PrefersALongMatchToTheTableAndTheTableToAShortOne) {
  RecyclingDrafter drafter(std::make_shared<SuccessorTable>(), 1000);
  show_prediction(drafter, "t!");
  EXPECT_EQ(likeliest_draft(drafter, "it is; t").front(), '!');
  EXPECT_EQ(likeliest_draft(drafter, "the old cat sat; the old cat"), " sat;");
}

TEST(Recycling, ReusesWhatFollowedTheRejectedCandidates) {
  RecyclingDrafter drafter(std::make_shared<SuccessorTable>(), 1000);
  std::array<float, 2 * 128> logits{};
  logits['b'] = logits[128 + 'z'] = 20;
  drafter.observe({'a', std::array{Candidate{'c', -1, 1, 0.5F, 0.5F}}, logits, 0});
  EXPECT_EQ(likeliest_draft(drafter, "ab").front(), 'z');
}

TEST(StepCosts, LearnsWhereRowsStopBeingFreeWhileTheMachinesSpeedDrifts) {
  const auto cost = [](int rows) { return 1 + 0.01 * (rows - 1) + 0.1 * std::max(rows - 6, 0); };
  std::mt19937 random(3);
  StepCosts costs;
  for (int step = 0; step < 600; ++step) {
    const int rows = 1 + static_cast<int>(random() % 16);
    costs.observe(rows, cost(rows) * (step / 50 % 2 == 0 ? 10 : 16));
  }
  for (const int rows : {1, 4, 6, 10, 16}) EXPECT_NEAR(costs.of(rows), cost(rows), 0.05 * cost(rows));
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
