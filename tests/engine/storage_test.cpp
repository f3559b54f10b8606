#ifndef _WIN32
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <csignal>
#include <thread>

#include "engine/rig.h"

namespace octavo::testing {
namespace {

namespace fs = std::filesystem;

class Storage : public ::testing::Test {
 protected:
  Options with_disk(Options options = {}) const {
    options.values["disk_cache"] = disk.string();
    return options;
  }

  // Checks the answer of a new runtime on the folder, and returns its cached tokens.
  int restart(const std::vector<Token>& tokens, const Options& options = {}) const {
    const Generation answer = Rig(with_disk(options)).generate(tokens, {.max_tokens = 3});
    EXPECT_TRUE(same_answer(answer, Rig(options).generate(tokens, {.max_tokens = 3})));
    return answer.cached_tokens;
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(disk), {}}; }

  ScratchFolder folder;
  fs::path disk = folder.path / "cache";
  fs::path saved = folder.path / "saved";
  Options other_kv{{"kv", is_exact() ? "f32" : "f16"}};
  Rig rig;
  std::vector<Token> prompt = rig.tokens(70);
};

TEST_F(Storage, PrefixesOutliveTheRuntimeToTheToken) {
  EXPECT_EQ(restart(prompt), 0);
  EXPECT_EQ(restart(prompt), 70);
  prompt[41] = (prompt[41] + 1) % kVocabulary;
  EXPECT_EQ(restart(prompt), 41);
  EXPECT_EQ(restart(prompt, {{"weights", "q4"}}), 0);
#ifndef _WIN32  // There files get the access list of their folder.
  EXPECT_EQ(fs::status(disk).permissions(), fs::perms::owner_all);
  for (const fs::path& file : files()) {
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
#endif
}

TEST_F(Storage, AppendingWritesWholePagesAndScoringReadsThem) {
  Rig(with_disk()).sequence(prompt);
  const Rig scorer(with_disk());
  engine::score(scorer.runtime, prompt, 69);
  EXPECT_EQ(scorer.backend->written_rows, 69 - 64);
}

TEST_F(Storage, OnlyTheSameSaltFindsAPromptOnDisk) {
  const auto cached = [&](const char* salt) {
    return Rig(with_disk()).generate(prompt, {.max_tokens = 1, .cache_salt = salt}).cached_tokens;
  };
  EXPECT_EQ(cached("secret"), 0);
  EXPECT_EQ(cached("secret"), 70);
  EXPECT_EQ(cached(""), 0);
  EXPECT_EQ(cached("other"), 0);
}

TEST_F(Storage, ReorderedSlotsNeverReachTheDisk) {
  Sequence sequence = Rig(with_disk()).sequence(prompt);
  sequence.reorder(std::vector{3}, std::vector{50});
  sequence.generate({.max_tokens = 20});
  EXPECT_LE(restart({sequence.tokens().begin(), sequence.tokens().end()}), 50);
}

TEST_F(Storage, ADamagedOrMisplacedPageIsAMissAndIsWrittenAgain) {
  restart(prompt);
  const std::vector<fs::path> all = files();
  for (std::size_t i = 0; i < 3 * all.size(); ++i) {
    std::string bytes = read_file(all[i / 3]);
    if (i % 3 == 0) bytes[bytes.size() / 2] ^= 1;
    if (i % 3 == 1) bytes.resize(bytes.size() - 9);
    if (i % 3 == 2) bytes = read_file(all[(i / 3 + 1) % all.size()]);
    write_file(all[i / 3], bytes);
    EXPECT_LT(restart(prompt), 70);
    EXPECT_EQ(restart(prompt), 70);
  }
}

TEST_F(Storage, TheFolderStaysWithinItsLimitAndKeepsWhatIsRecentOrNotOurs) {
  write_file(disk / "notes.txt", "mine");
  const Rig limited(with_disk({{"disk_cache_size", "50K"}}));
  for (int i = 0; i < 6; ++i) {
    limited.generate(rig.tokens(60), {.max_tokens = 1});
    limited.generate(prompt, {.max_tokens = 1});
  }
  std::uintmax_t total = 0;
  for (const fs::path& file : files()) total += fs::file_size(file);
  EXPECT_LE(total, 50U * 1024 + 4);
  EXPECT_EQ(restart(prompt), 70);
  EXPECT_EQ(read_file(disk / "notes.txt"), "mine");
}

TEST_F(Storage, ASavedSequenceLoadsWithoutComputingOrIsRebuiltForOtherNumerics) {
  rig.sequence(prompt).save(saved);
  for (const auto& [options, written] :
       {std::pair(Options{{"page_tokens", "32"}}, 0), std::pair(Options{{"weights", "q4"}}, 70),
        std::pair(other_kv, 70)}) {
    Rig other(options);
    Sequence sequence = other.sequence();
    sequence.load(saved);
    EXPECT_TRUE(std::ranges::equal(sequence.tokens(), prompt) &&
                alike(sequence.logits(), other.plain.last_logits(prompt), 10));
    EXPECT_EQ(other.backend->written_rows, written);
  }
}

TEST_F(Storage, AReorderedSequenceLoadsItsStoredSlotsAndSharesNoneWithOtherNumerics) {
  Sequence original = rig.sequence(prompt);
  original.reorder(std::vector{3}, std::vector{50});
  original.save(saved);
  for (const bool same : {true, false}) {
    const Rig other(same ? Options() : Options{{"weights", "q4"}});
    Sequence loaded = other.sequence();
    loaded.load(saved);
    EXPECT_EQ(alike(loaded.logits(), original.logits()), same);
    EXPECT_EQ(other.backend->written_rows, 0);
    EXPECT_EQ(other.generate(loaded.tokens(), {.max_tokens = 1}).cached_tokens, same ? 50 : 0);
  }
  EXPECT_TRUE(refuses("kv type", [&] { Rig(other_kv).sequence().load(saved); }));
}

TEST_F(Storage, ADamagedOrForeignSequenceIsRefusedAndChangesNothing) {
  Sequence sequence = rig.sequence(rig.tokens(3));
  Rig({}, random_model(0, 2)).sequence(prompt).save(saved);
  EXPECT_TRUE(refuses("not a sequence of this model", [&] { sequence.load(saved); }));
  rig.sequence(prompt).save(saved);
  const std::string whole = read_file(saved);
  for (std::size_t at = 0; at < whole.size(); at += at < 100 ? 1 : 997) {
    std::string flipped = whole;
    flipped[at] ^= 0x40;
    for (const std::string& bytes : {flipped, whole.substr(0, at)}) {
      write_file(saved, bytes);
      ASSERT_TRUE(refuses(saved.string(), [&] { sequence.load(saved); })) << at;
    }
  }
  EXPECT_TRUE(sequence.size() == 3 && rig.is_fresh(sequence));
}

// Spelled out byte by byte, so that a change to the writer cannot hide a change to the format.
TEST_F(Storage, FormatVersionOneOpens) {
  std::string bytes = "octavo-slots";
  const auto add = [&](const auto& values) {
    bytes.append(reinterpret_cast<const char*>(values.data()), sizeof(values));
  };
  add(std::array<std::uint32_t, 1>{1});
  add(rig.runtime->identity().model);
  add(std::array<std::uint64_t, 3>{11, 22, 256});  // Other numerics, and the bytes of a slot.
  add(std::array<std::int32_t, 7>{3, 0, 1, 0x7fffffff, 5, 6, 7});
  bytes.append(256, '\0');
  add(base::Hasher().add(bytes).digest());
  write_file(saved, bytes);
  Sequence sequence = rig.sequence();
  sequence.load(saved);
  EXPECT_TRUE(std::ranges::equal(sequence.tokens(), std::vector{5, 6, 7}) && rig.is_fresh(sequence));
}

#ifndef _WIN32  // These need a limit on the size of files, and fork.
TEST_F(Storage, AFullDiskLosesNoSavedSequenceAndChangesNoAnswer) {
  rig.sequence(prompt).save(saved);
  const std::string before = read_file(saved);
  const Rig full(with_disk());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{2000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  const auto refusal = refuses("make room", [&] { rig.sequence(rig.tokens(80)).save(saved); });
  const Generation answer = full.generate(prompt, {.max_tokens = 3});
  setrlimit(RLIMIT_FSIZE, &usual);

  EXPECT_TRUE(refusal);
  EXPECT_EQ(read_file(saved), before);
  EXPECT_TRUE(same_answer(answer, rig.generate(prompt, {.max_tokens = 3})));
  EXPECT_EQ(full.warnings, 1);
  EXPECT_TRUE(files().empty());
}

TEST_F(Storage, TwoProcessesKilledWhileWritingSpoilNothing) {
  rig.sequence(prompt).save(saved);
  const auto keep_writing = [&] {
    const Rig writer(with_disk({{"disk_cache_size", "30K"}}));
    const std::vector<Token> rival = rig.tokens(70);  // The two prompts evict each other from the folder.
    for (const Sequence sequence = writer.sequence(prompt);; sequence.save(saved)) {
      for (const auto& tokens : {rival, prompt}) writer.generate(tokens, {.max_tokens = 1});
    }
  };
  for (int round = 0; round < 12; ++round) {
    const auto written = fs::last_write_time(saved);
    std::array<pid_t, 2> children{};
    for (pid_t& child : children) {
      if ((child = fork()) == 0) [&]() noexcept { keep_writing(); }();
      ASSERT_GT(child, 0);
    }
    for (int waited = 0; fs::last_write_time(saved) == written && waited < 30'000; ++waited) usleep(1000);
    usleep(rig.random() % 3000);
    for (const pid_t child : children) {
      int status = 0;
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      EXPECT_EQ(WTERMSIG(status), SIGKILL);
    }
    Rig reader;
    Sequence sequence = reader.sequence();
    sequence.load(saved);
    EXPECT_TRUE(sequence.size() == 70 && reader.is_fresh(sequence));
    restart(prompt);
  }
}
#endif

}  // namespace
}  // namespace octavo::testing
