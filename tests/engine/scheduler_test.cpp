// The scheduler alone: there is no model, no backend and no drafter here.

#include "engine/schedule/scheduler.h"

#include <deque>

#include "support/helpers.h"

namespace octavo::engine {
namespace {

using backend::Stage;

// Prefills its tokens, and then decodes one made-up token in each step.
class FakeJob final : public Schedulable {
 public:
  using Schedulable::Schedulable;

  Demand demand() const override {
    const int past = std::min(sequence.stored, sequence.size() - 1);
    const bool decodes = generated > 0 && past == sequence.size() - 1;
    const int rows = sequence.size() - past + (decodes ? tree_rows : 0);
    return {past, rows, past + rows, decodes ? Stage::generate : Stage::prefill, !decodes || tree_rows == 0};
  }

  int generated = 0;
  int tree_rows = 0;  // Candidates that must run in the same step as the last token.
};

// Pages hold 4 tokens.
class Queue {
 public:
  Queue(int pages, int prefill_rows, int generate_rows, cache::WindowPages::Limits windows = {})
      : cache(
            pages, 4, [](std::span<const cache::SlotCopy>) {}, std::move(windows)),
        scheduler(cache, prefill_rows, generate_rows) {}

  FakeJob& add(int size, Token token) {
    cache::KvSequence& sequence = *scheduler.add_sequence();
    sequence.tokens.assign(size, token);
    scheduler.add_job(jobs.emplace_back(sequence));
    return jobs.back();
  }

  // Plans and commits a step. Returns the rows of each job, in the order in which the jobs were added.
  std::vector<int> step() {
    scheduler.plan();
    std::vector<int> rows(jobs.size());
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const auto planned = std::ranges::find(scheduler.planned(), &jobs[i], &PlannedJob::job);
      if (planned == scheduler.planned().end()) continue;
      rows[i] = planned->demand.rows;
      cache::KvSequence& sequence = jobs[i].sequence;
      cache.commit(sequence, std::min(planned->demand.past + rows[i], sequence.size()));
      if (sequence.stored == sequence.size()) sequence.tokens.push_back(100 + jobs[i].generated++);
    }
    scheduler.check();
    return rows;
  }

  cache::Cache cache;
  Scheduler scheduler;
  std::deque<FakeJob> jobs;
};

using Rows = std::vector<int>;

TEST(Scheduler, PrefillsDivideTheChunkAndAShortOneLeavesItsRestToTheOthers) {
  Queue queue(100, 12, 0);
  queue.add(40, 1);
  queue.add(2, 2);
  queue.add(30, 3);
  EXPECT_EQ(queue.step(), (Rows{5, 2, 5}));
  EXPECT_EQ(queue.step(), (Rows{6, 1, 6}));
}

TEST(Scheduler, DecodingJobsTakeRowsInRoundRobinOrder) {
  Queue queue(100, 0, 2);
  for (const Token token : {1, 2, 3}) queue.add(1, token);
  for (int step = 0; step < 1 + 6; ++step) queue.step();
  for (const FakeJob& job : queue.jobs) EXPECT_EQ(job.generated, 1 + 4);
}

TEST(Scheduler, AnIndivisibleTreeRunsWholeEvenPastTheLimit) {
  Queue queue(100, 0, 2);
  queue.add(1, 1).tree_rows = 5;
  queue.step();
  EXPECT_EQ(queue.step(), Rows{6});
}

TEST(Scheduler, ALaterJobWaitsForAPrefixThatAnEarlierOneComputesUnlessItsSaltDiffers) {
  Queue queue(100, 0, 0);
  queue.add(10, 1);
  queue.add(13, 1);
  queue.add(10, 1).sequence.salt = cache::make_salt("other");
  EXPECT_EQ(queue.step(), (Rows{10, 0, 10}));
  EXPECT_EQ(queue.step(), (Rows{1, 3, 1}));
}

TEST(Scheduler, AJobWaitsForAnotherCallerOnlyWithinTheirSharedPages) {
  Queue queue(100, 0, 0);
  queue.add(10, 1).sequence.salt = cache::make_salt("", "one", 1);
  queue.add(10, 1).sequence.salt = cache::make_salt("", "other", 1);
  queue.add(10, 1).sequence.salt = cache::make_salt("", "third", 0);
  EXPECT_EQ(queue.step(), (Rows{10, 0, 10}));
  EXPECT_EQ(queue.step(), (Rows{1, 6, 1}));
}

TEST(Scheduler, HundredsOfJobsOnAFullPoolAllFinishAndTheOldestIsNeverPreempted) {
  Queue queue(40, 16, 16);
  for (int job = 0; job < 200; ++job) queue.add(3, job);
  for (int step = 0; step < 2000 && !queue.scheduler.jobs().empty(); ++step) {
    const cache::KvSequence& oldest = queue.scheduler.jobs().front()->sequence;
    const int stored = oldest.stored;
    queue.step();
    ASSERT_GE(oldest.stored, stored);
    for (FakeJob& job : queue.jobs) {
      if (job.generated == 10) queue.scheduler.remove_job(job);
    }
  }
  for (const FakeJob& job : queue.jobs) EXPECT_TRUE(job.generated == 10 && !job.error);
}

TEST(Scheduler, ASmallJobDoesNotOvertakeOneThatWaitsForPages) {
  Queue queue(5, 0, 0);
  FakeJob& running = queue.add(9, 1);
  queue.add(12, 2);
  queue.add(1, 3);
  EXPECT_EQ(queue.step(), (Rows{9, 0, 0}));
  queue.scheduler.remove_job(running);
  EXPECT_EQ(queue.step(), (Rows{0, 12, 1}));
}

TEST(Scheduler, PreemptsIdleSequencesFirstAndThenTheYoungestJob) {
  Queue queue(5, 0, 0);
  queue.add(3, 1);
  const FakeJob& middle = queue.add(1, 2);
  const FakeJob& youngest = queue.add(1, 3);
  FakeJob& idle = queue.add(1, 4);
  FakeJob& pinned = queue.add(1, 5);
  queue.step();
  queue.scheduler.remove_job(idle);
  queue.scheduler.remove_job(pinned);
  pinned.sequence.pinned = true;
  queue.step();
  EXPECT_EQ(queue.step(), (Rows{1, 1, 1, 0, 0}));  // The first job needed a second page.
  EXPECT_EQ(idle.sequence.stored, 0);
  queue.step();
  EXPECT_EQ(queue.step(), (Rows{1, 1, 0, 0, 0}));  // So did the middle one.
  EXPECT_EQ(youngest.sequence.stored, 0);
  EXPECT_EQ(middle.sequence.stored, 5);
  EXPECT_EQ(pinned.sequence.stored, 1);
}

TEST(Scheduler, AJobThatCanNeverGetItsPagesFailsAndTheNextOneRuns) {
  Queue queue(2, 0, 0);
  const FakeJob& large = queue.add(9, 1);
  queue.add(3, 2);
  EXPECT_EQ(queue.step(), (Rows{0, 3}));
  ASSERT_TRUE(large.error && !large.queued);
  EXPECT_TRUE(octavo::testing::refuses("raise cache_memory", [&] { std::rethrow_exception(large.error); }));
}

TEST(Scheduler, AChunkNeverEndsInsideASparseBlock) {
  for (const auto& [chunk, expected] : {std::pair(6, Rows{4, 6, 4}), std::pair(3, Rows{4, 4, 3})}) {
    Queue queue(100, chunk, 0);
    queue.add(14, 1).sequence.sparse_end = 8;
    EXPECT_EQ((Rows{queue.step()[0], queue.step()[0], queue.step()[0]}), expected);
  }
}

TEST(Scheduler, ARemovedJobLeavesThePlanAndGivesBackWhatItReserved) {
  Queue queue(100, 4, 0);
  FakeJob& job = queue.add(40, 1);
  queue.step();
  queue.scheduler.plan();
  EXPECT_EQ(queue.cache.pages_in_sequences(), 10);
  queue.scheduler.remove_job(job);
  EXPECT_EQ(queue.scheduler.planned()[0].job, nullptr);
  EXPECT_EQ(queue.cache.pages_in_sequences(), 1);
}

// A window of one page, and room for eight pages of sliding-window KV.
cache::WindowPages::Limits few_windows() {
  return {.window = 4, .pages = 8, .discard = [](cache::PageId) {}};
}

TEST(Scheduler, APinnedSequenceKeepsAllItsSlidingWindowKv) {
  Queue queue(100, 0, 0, few_windows());
  FakeJob& saved = queue.add(16, 1);
  while (saved.generated == 0) queue.step();
  queue.scheduler.remove_job(saved);
  saved.sequence.pinned = true;
  const FakeJob& other = queue.add(60, 2);
  for (int step = 0; step < 15; ++step) queue.step();
  EXPECT_EQ(other.generated, 1);
  EXPECT_EQ(queue.cache.windows().usable_slots(saved.sequence, 0), 16);
}

TEST(Scheduler, AReservationThatLacksSlidingWindowKvKeepsNoPages) {
  Queue queue(100, 0, 0, few_windows());
  EXPECT_FALSE(queue.scheduler.reserve(queue.add(40, 1).sequence, 40, 0, 40));
  EXPECT_EQ(queue.cache.filled_pages(), 0);
}

TEST(Scheduler, AJobPreemptedWhileItRebuildsItsWindowUsesThePrefixTreeAgain) {
  Queue queue(100, 0, 0);
  FakeJob& first = queue.add(10, 1);
  queue.step();
  queue.scheduler.remove_job(first);
  queue.add(12, 1).rebuilds_window = true;
  EXPECT_EQ(queue.step(), (Rows{0, 2}));
}

}  // namespace
}  // namespace octavo::engine
