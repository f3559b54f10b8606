// What may wait for what. Nothing here is timed: a pass is held up for as long as a test needs, so a call
// that wrongly waits for it never returns. The limit on waiting only turns that hang into a failure.

#include <future>

#include "engine/scripted_drafter.h"
#include "engine/speculation/model_drafter.h"
#include "support/latch.h"

namespace octavo::testing {
namespace {

template <class Work>
auto in_background(const Work& work) {
  return std::async(std::launch::async, work);
}

template <class Result>
bool arrives(const std::future<Result>& result) {
  return result.wait_for(std::chrono::seconds(60)) == std::future_status::ready;
}

// Runs bookkeeping calls on another thread while the calling one stays where it is.
class LockProbe {
 public:
  bool finds_lock_free(const Rig& rig) {
    calls_.push_back(in_background([&rig] {
      Sequence sequence = rig.runtime->sequence();
      sequence.fork().reset();
      rig.runtime->backend_report();
    }));
    return arrives(calls_.back());
  }

 private:
  std::vector<std::future<void>> calls_;
};

// An answer whose caller stays in its first callback until `resume`. Meanwhile other threads do the stepping.
class ParkedAnswer {
 public:
  explicit ParkedAnswer(Rig& rig) : prompt(rig.tokens(5)) {
    result = in_background([this, &rig] {
      GenerateOptions options{.max_tokens = kTokens, .cancel = stop.get_token()};
      options.on_piece = [this, is_first = true](const Piece&) mutable {
        if (std::exchange(is_first, false)) parked_.count_down();
        resumed_.wait();
      };
      return rig.generate(prompt, options);
    });
    parked_.wait();
  }

  void resume() { resumed_.count_down(); }
  bool equals_solo_run() {
    return same_answer(result.get(), Rig().generate(prompt, {.max_tokens = kTokens}));
  }

  static constexpr int kTokens = 30;
  std::vector<Token> prompt;
  std::stop_source stop;

 private:
  Latch parked_{1};
  Latch resumed_{1};

 public:
  std::future<Generation> result;  // It comes last, because destroying it waits for the thread.
};

// Starts a request, and returns when its first pass is stalled.
std::future<Generation> stall_in_prefill(const Rig& rig, const std::vector<Token>& prompt,
                                         const std::stop_token& cancel = {}) {
  rig.backend->stalls = true;
  const int layers = rig.backend->layers;
  auto result = in_background(
      [&rig, &prompt, cancel] { return rig.generate(prompt, {.max_tokens = 4, .cancel = cancel}); });
  while (rig.backend->layers == layers) std::this_thread::yield();
  return result;
}

TEST(Concurrency, TheLockIsFreeDuringALayerAndTheStatisticsAreCurrent) {
  Rig rig;
  LockProbe probe;
  rig.backend->on_layer = [&](const backend::Batch&) {
    EXPECT_TRUE(probe.finds_lock_free(rig));
    EXPECT_EQ(rig.runtime->page_counts().in_sequences, 3);
  };
  rig.generate(rig.tokens(40), {.max_tokens = 2});
  EXPECT_GE(rig.backend->layers, 2);
  const auto locked = rig.runtime->lock();  // The statistics do not even need the lock.
  EXPECT_EQ(rig.runtime->page_counts().in_sequences, 0);
  EXPECT_EQ(rig.runtime->page_counts().filled, 3);
}

// A grammar's mask is computed in `consume`.
TEST(Concurrency, TheLockIsFreeWhileAJobSamples) {
  struct ProbingJob : engine::GenerateJob {
    using GenerateJob::GenerateJob;
    void consume(const Outputs& outputs) override {
      before_sampling();
      GenerateJob::consume(outputs);
    }
    std::function<void()> before_sampling;
  };
  Rig rig;
  LockProbe probe;
  const engine::SequenceHandle handle(rig.runtime);
  handle.sequence().tokens = rig.tokens(3);
  const GenerateOptions options{.max_tokens = 2};
  ProbingJob job({handle.sequence(), options, rig.runtime->vocabulary(), 0, 100, nullptr});
  int times_free = 0;
  job.before_sampling = [&] { times_free += probe.finds_lock_free(rig) ? 1 : 0; };
  rig.runtime->steps().run(std::array<engine::Job*, 1>{&job});
  EXPECT_EQ(times_free, 2);
}

TEST(Concurrency, ACancelEndsAPrefillAfterTheLayerInHand) {
  Rig rig(Options{{"chunk", "0"}});
  const std::vector<Token> prompt = rig.tokens(100);
  std::stop_source stop;
  rig.backend->on_layer = [&](const backend::Batch&) { stop.request_stop(); };
  EXPECT_EQ(rig.generate(prompt, {.cancel = stop.get_token()}).finish_reason, FinishReason::cancelled);
  EXPECT_EQ(rig.backend->layers, 1);
  EXPECT_EQ(rig.backend->steps, 0);

  const Generation again = rig.generate(prompt, {.max_tokens = 5});
  EXPECT_EQ(again.cached_tokens, 0);  // Half a pass commits nothing.
  EXPECT_TRUE(same_answer(again, Rig().generate(prompt, {.max_tokens = 5})));
  EXPECT_EQ(rig.backend->written_rows, 104);
  rig.check_pages();
}

TEST(Concurrency, ACancelledCallerLeavesAPassThatAnotherThreadRuns) {
  Rig rig(Options{{"chunk", "0"}});
  const std::vector<Token> prompt = rig.tokens(40);
  ParkedAnswer leaver(rig);
  std::future<Generation> stayer = stall_in_prefill(rig, prompt);
  leaver.resume();
  leaver.stop.request_stop();
  EXPECT_TRUE(arrives(leaver.result));
  rig.backend->stalls = false;

  EXPECT_EQ(leaver.result.get().finish_reason, FinishReason::cancelled);
  EXPECT_TRUE(same_answer(stayer.get(), Rig().generate(prompt, {.max_tokens = 4})));
  EXPECT_EQ(rig.backend->started_passes, rig.backend->steps);  // No pass started again.
  rig.check_pages();
}

TEST(Concurrency, ACancelledStepperHandsItsPassOnAndAMostlyCancelledPassStartsAgain) {
  for (const auto& [prompt_tokens, restarts] : {std::pair(2, 0), std::pair(40, 1)}) {
    Rig rig(Options{{"chunk", "0"}});
    const std::vector<Token> prompt(prompt_tokens, 66);
    ParkedAnswer stayer(rig);
    std::stop_source stop;
    std::future<Generation> leaver = stall_in_prefill(rig, prompt, stop.get_token());
    stop.request_stop();
    EXPECT_TRUE(arrives(leaver));
    rig.backend->stalls = false;
    stayer.resume();

    EXPECT_TRUE(stayer.equals_solo_run());
    EXPECT_EQ(leaver.get().finish_reason, FinishReason::cancelled);
    EXPECT_EQ(rig.backend->started_passes - rig.backend->steps, restarts);
    rig.check_pages();
  }
}

TEST(Concurrency, ACancelledAnswerStopsEvenWhileItsCallerIsInACallback) {
  Rig rig;
  ParkedAnswer parked(rig);
  parked.stop.request_stop();
  rig.generate(rig.tokens(3), {.max_tokens = 10});
  parked.resume();
  EXPECT_EQ(parked.result.get().tokens.size(), 1U);
}

TEST(Concurrency, ADraftersPrefillRunsWithoutTheLockAndEndsAtACancel) {
  const Rig small(Options{{"chunk", "0"}});
  const MakeDrafter drafter = [&](const engine::DraftContext&) {
    return std::make_unique<engine::ModelDrafter>(small.runtime, kVocabulary);
  };
  // The drafter belongs to the thread that is stepping, or to an answer whose steps another thread runs.
  for (const bool cancels_own_answer : {true, false}) {
    Rig rig(tree_of("4"), random_model(), {}, drafter);
    ParkedAnswer parked(rig);
    std::stop_source stop;
    small.backend->stalls = true;
    const int layers = small.backend->layers;
    const std::vector<Token> prompt = rig.tokens(9);
    auto stepper =
        in_background([&] { return rig.generate(prompt, {.max_tokens = 1, .cancel = stop.get_token()}); });
    while (small.backend->layers == layers) std::this_thread::yield();

    LockProbe probe;
    EXPECT_TRUE(probe.finds_lock_free(rig));
    if (cancels_own_answer) {
      parked.stop.request_stop();
      parked.resume();
      EXPECT_TRUE(arrives(parked.result));
    } else {
      stop.request_stop();
    }
    EXPECT_TRUE(arrives(stepper));
    small.backend->stalls = false;
    if (cancels_own_answer) continue;
    parked.resume();
    EXPECT_TRUE(parked.equals_solo_run());
  }
  small.check_pages();
}

TEST(Concurrency, ASaveComesBetweenLayersAndWhatWritesKvWaitsForThePassToEnd) {
  const ScratchFolder folder;
  Rig rig;
  const std::vector<Token> prompt = rig.tokens(20);
  Sequence saved = rig.sequence(rig.tokens(40));
  Sequence loaded = rig.sequence();
  Sequence reordered = saved.fork();
  Sequence branching = rig.sequence(rig.tokens(3));
  branching.append_tree(std::array{1, 2}, std::array{-1, -1});

  std::future<Generation> answer = stall_in_prefill(rig, prompt);
  const auto save = in_background([&] { saved.save(folder.path / "saved"); });
  EXPECT_TRUE(arrives(save));
  std::array writers{in_background([&] { loaded.load(folder.path / "saved"); }),
                     in_background([&] { reordered.reorder(std::array{1}, std::array{2}); }),
                     in_background([&] { branching.accept(std::array{1}); })};
  // This gives the writers time to go wrong.
  for (const auto& writer : writers)
    EXPECT_EQ(writer.wait_for(std::chrono::milliseconds(30)), std::future_status::timeout);
  rig.backend->stalls = false;

  for (auto& writer : writers) writer.get();
  EXPECT_EQ(rig.backend->writes_mid_pass, 0);
  EXPECT_TRUE(same_answer(answer.get(), Rig().generate(prompt, {.max_tokens = 4})));
  EXPECT_TRUE(rig.is_fresh(loaded) && rig.is_fresh(branching));
}

TEST(Concurrency, AWriterFinishesAPausedPassWhoseCallersAreBusy) {
  Rig rig;
  const std::vector<Token> prompt{66};
  Sequence branching = rig.sequence(rig.tokens(3));
  branching.append_tree(std::array{1, 2}, std::array{-1, -1});
  ParkedAnswer parked(rig);
  std::stop_source stop;
  std::future<Generation> cancelled = stall_in_prefill(rig, prompt, stop.get_token());
  stop.request_stop();
  cancelled.get();
  rig.backend->stalls = false;

  const auto accept = in_background([&] { branching.accept(std::array{1}); });
  EXPECT_TRUE(arrives(accept));
  parked.resume();
  EXPECT_TRUE(parked.equals_solo_run());
  EXPECT_EQ(rig.backend->writes_mid_pass, 0);
}

TEST(Concurrency, ACancelEndsTheWaitToReadTheDiskCache) {
  const ScratchFolder disk;
  const Options options{{"disk_cache", disk.path.string()}};
  Rig rig(options);
  const std::vector<Token> stored = rig.tokens(40);
  const std::vector<Token> other(5, 66);
  Rig(options).generate(stored, {.max_tokens = 1});
  std::future<Generation> long_pass = stall_in_prefill(rig, other);
  std::stop_source stop;
  const auto reader = in_background([&] { return rig.generate(stored, {.cancel = stop.get_token()}); });
  EXPECT_EQ(reader.wait_for(std::chrono::milliseconds(30)), std::future_status::timeout);
  stop.request_stop();
  EXPECT_TRUE(arrives(reader));
  rig.backend->stalls = false;
}

TEST(Concurrency, CancelsAtRandomLayersChangeNoOtherAnswer) {
  const model::Model model = random_model(20);
  const model::Model head = random_head(model);
  for (const bool has_head : {false, true}) {
    const ScratchFolder disk;
    const Rig rig(
        tree_of("4", {{"cache_memory", "72K"}, {"chunk", "11"}, {"disk_cache", disk.path.string()}}), model,
        {}, {}, has_head ? &head : nullptr);
    std::mutex mutex;
    std::array<std::stop_source, 4> stops;
    std::mt19937 layer_random(1);
    rig.backend->on_layer = [&](const backend::Batch&) {
      const std::lock_guard guard(mutex);
      if (const unsigned pick = layer_random() % 100; pick < stops.size()) stops[pick].request_stop();
    };
    std::atomic<int> cancelled = 0;
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed < stops.size(); ++seed) {
      threads.emplace_back([&, seed] {
        std::mt19937 random(seed);
        const Rig solo({}, model);
        for (int round = 0; round < 12; ++round) {
          const std::vector<Token> prompt = random_tokens(random, 1 + static_cast<int>(random() % 40), 2);
          GenerateOptions options{.max_tokens = 12};
          const Generation expected = solo.generate(prompt, options);
          {
            const std::lock_guard guard(mutex);
            options.cancel = (stops[seed] = std::stop_source()).get_token();
          }
          const Generation answer = rig.generate(prompt, options);
          const bool was_cancelled = answer.finish_reason == FinishReason::cancelled;
          cancelled += was_cancelled ? 1 : 0;
          EXPECT_EQ(answer.tokens.size() < 12, was_cancelled);
          EXPECT_TRUE(alike(answer.logprobs, std::span(expected.logprobs).first(answer.tokens.size())));
        }
      });
    }
    threads.clear();
    EXPECT_GT(cancelled, 0);
    rig.check_pages();
  }
}

}  // namespace
}  // namespace octavo::testing
