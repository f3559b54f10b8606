#include <thread>

#include "base/half.h"
#include "base/os/atomic_file.h"
#include "base/os/system.h"
#include "base/text_file.h"
#include "base/thread_pool.h"
#include "support/helpers.h"

namespace octavo::base {
namespace {

using namespace std::string_literals;
using testing::refuses;

TEST(ThreadPool, RunsEachTaskOnceOnTheThreadsAllowed) {
  ThreadPool pool(3);
  for (int round = 0; round < 300; ++round) {
    const int threads = 1 + round % 3;
    pool.use_threads(threads);
    std::vector<int> runs(round % 41);
    pool.run(round % 41, [&](int task, int thread) { runs[task] += thread < threads ? 1 : 100; });
    ASSERT_EQ(runs, std::vector(round % 41, 1));
    if (round % 100 == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));  // the workers fall asleep
  }
}

TEST(Half, EveryFiniteValueRoundTripsAndTiesGoToEven) {
  for (std::uint16_t half = 0; half < 0x7bff; ++half) {
    ASSERT_EQ(float_to_half(half_to_float(half)), half);
    ASSERT_EQ(float_to_half((half_to_float(half) + half_to_float(half + 1)) / 2), half + half % 2);
  }
  EXPECT_EQ(half_to_float(0xc500), -5);
  EXPECT_EQ(half_to_float(1), 0x1p-24F);
}

TEST(Text, ReadsWhatEditorsSave) {
  for (const std::string& bytes : {"aé\r\n"s,
                                   "\xEF\xBB\xBF"
                                   "aé\r\n"s,
                                   "\xFF\xFE"
                                   "a\0\xE9\0\r\0\n\0"s,
                                   "\xFE\xFF\0a\0\xE9\0\r\0\n"s}) {
    EXPECT_EQ(decode_text(bytes, "text"), "aé\r\n");
  }
  EXPECT_TRUE(refuses("byte 3 (line 2)", [] { decode_text("a\nb\xE9", "text"); }));
  EXPECT_TRUE(refuses("UTF-16 without", [] { decode_text("a\0b\0"s, "text"); }));
}

TEST(Cgroups, TheTightestAncestorRules) {
  const testing::ScratchFolder root;
  testing::write_file(root.path / "membership", "0::/a/b\n");
  testing::write_file(root.path / "a/cpu.max", "200000 100000\n");
  testing::write_file(root.path / "a/memory.max", "max\n");
  testing::write_file(root.path / "a/b/cpu.max", "max 100000\n");
  testing::write_file(root.path / "a/b/memory.max", "4096\n");
  const CgroupLimits limits = read_cgroup_limits(root.path / "membership", root.path);
  EXPECT_EQ(limits.cpus, 2);
  EXPECT_EQ(limits.memory, 4096U);
}

TEST(AtomicFile, KeepsTheOldContentsUntilItCommitsAndWritesThroughALink) {
  const testing::ScratchFolder folder;
  testing::write_file(folder.path / "file", "old");
  std::filesystem::create_symlink("file", folder.path / "link");
  for (const bool commits : {false, true}) {
    {
      AtomicFile file(folder.path / "link");
      file.write(std::as_bytes(std::span("new", 3)));
      if (commits) file.commit(AtomicFile::Durability::power);
    }
    EXPECT_EQ(testing::read_file(folder.path / "file"), commits ? "new" : "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 2);
  }
  EXPECT_TRUE(refuses("not a plain file", [&] { const AtomicFile file(folder.path); }));
}

}  // namespace
}  // namespace octavo::base
