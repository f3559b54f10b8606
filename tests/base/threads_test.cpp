#include <gtest/gtest.h>
#include <hwloc.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "base/thread_pool.h"
#include "support/latch.h"

namespace octavo::base {
namespace {

hwloc_topology_t made_up_machine(const char* description) {
  hwloc_topology_t topology = nullptr;
  EXPECT_EQ(hwloc_topology_init(&topology), 0);
  EXPECT_EQ(hwloc_topology_set_synthetic(topology, description), 0);
  EXPECT_EQ(hwloc_topology_load(topology), 0);
  return topology;
}

constexpr const char* kTwoSockets = "package:2 [numa] l3:1 core:16 pu:2";

TEST(ThreadPool, RunsEachTaskOnceOnTheThreadsAllowed) {
  for (const int size : {3, 64}) {
    ThreadPool pool(size, Topology(made_up_machine(kTwoSockets)));
    for (int round = 0; round < 600; ++round) {
      const int threads = 1 + round % size, tasks = round % 41 * (1 + round % 7);
      pool.use_threads(threads);
      std::vector<int> runs(tasks);
      pool.run(tasks, [&](int task, int thread) { runs[task] += thread < threads ? 1 : 100; });
      ASSERT_EQ(runs, std::vector(tasks, 1));
      if (round % 100 == 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Lets the workers fall asleep.
    }
  }
}

TEST(ThreadPool, SeveralCallersTakeTurns) {
  ThreadPool pool(3);
  int turns = 0;  // Only a Turn guards it.
  const auto call = [&](int threads) {
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(20);
      pool.run(20, [&](int task, int /*thread*/) { ++runs[task]; });
      const ThreadPool::Turn turn(pool);
      const int before = turns;
      pool.use_threads(threads);
      pool.run(20, [&](int task, int thread) { runs[task] += thread < threads ? 1 : 100; });
      turns = before + 1;
      ASSERT_EQ(runs, std::vector(20, 2));
    }
  };
  { const std::array callers{std::jthread(call, 1), std::jthread(call, 2), std::jthread(call, 3)}; }
  EXPECT_EQ(turns, 900);
}

// Each worker's first task lasts until the caller has run more than its own share and the others' second
// halves.
TEST(ThreadPool, TheTasksOfASlowThreadGoToTheOthers) {
  constexpr int kShare = 60;
  for (const int size : {2, 4, 16}) {
    ThreadPool pool(size);
    testing::Latch stolen(1);
    int callers_tasks = 0;
    pool.run(size * kShare, [&](int /*task*/, int thread) {
      if (thread != 0) return stolen.wait();
      if (++callers_tasks == kShare + (size - 1) * kShare / 2) stolen.count_down();
    });
    EXPECT_GT(callers_tasks, size * kShare / 2);
  }
}

TEST(ThreadPool, CountsOnlyTheLoopsThatItShares) {
  ThreadPool pool(2);
  for (const int tasks : {0, 1, 2, 50}) pool.run(tasks, [](int /*task*/, int /*thread*/) {});
  EXPECT_EQ(pool.shared_loops(), 2);
  EXPECT_GT(pool.shared_ms(), 0);
}

TEST(Topology, CountsCoresAndGivesNeighbouringThreadsOneNode) {
  const Topology topology(made_up_machine(kTwoSockets));
  EXPECT_EQ(topology.cores(), 32);
  EXPECT_EQ(topology.nodes_of(1), std::vector{0});
  EXPECT_EQ(topology.nodes_of(6), (std::vector{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(std::ranges::count(topology.nodes_of(100), 1), 50);
}

// Cores `first_outside` and later share no L3 cache.
int worthwhile_cores_of(int cores, int first_outside) {
  const auto set = [](unsigned bits) { return (std::ostringstream() << "0x" << std::hex << bits).str(); };
  const auto open = [&](const std::string& type, unsigned bits, const std::string& more) {
    return "<object type=\"" + type + "\" cpuset=\"" + set(bits) + "\" complete_cpuset=\"" + set(bits) +
           R"(" nodeset="0x1" complete_nodeset="0x1" )" + more + ">";
  };
  const unsigned all = (1U << cores) - 1;
  std::string xml = R"(<topology version="2.0">)" + open("Machine", all, R"(os_index="0")") +
                    open("NUMANode", all, R"(os_index="0")") + "</object>" +
                    open("L3Cache", (1U << first_outside) - 1, R"(cache_size="1" depth="3" cache_type="0")");
  for (int core = 0; core < cores; ++core) {
    const std::string index = "os_index=\"" + std::to_string(core) + "\"";
    xml += open("Core", 1U << core, index) + open("PU", 1U << core, index) + "</object></object>";
    if (core + 1 == first_outside) xml += "</object>";
  }
  xml += "</object></topology>";
  hwloc_topology_t topology = nullptr;
  EXPECT_EQ(hwloc_topology_init(&topology), 0);
  EXPECT_EQ(hwloc_topology_set_xmlbuffer(topology, xml.c_str(), static_cast<int>(xml.size()) + 1), 0);
  EXPECT_EQ(hwloc_topology_load(topology), 0);
  return Topology(topology).cores();
}

TEST(Topology, LeavesOutAFewCoresOutsideTheL3CacheButNotMany) {
  EXPECT_EQ(worthwhile_cores_of(16, 14), 14);  // Meteor Lake
  EXPECT_EQ(worthwhile_cores_of(8, 4), 8);     // Lunar Lake
}

}  // namespace
}  // namespace octavo::base
