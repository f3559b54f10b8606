#include "engine/allocations.h"
#include "engine/scripted_drafter.h"

namespace octavo::testing {
namespace {

using Floats = std::vector<float>;

class Head : public ::testing::Test {
 protected:
  Rig rig_with(const Options& options, const MakeDrafter& other = {}) const {
    return Rig(options, model, {}, other, &head);
  }

  // The sequence's whole KV, with that of the EAGLE-3 head, as read from a saved file. Where it must be
  // exact, each byte is a number.
  Floats slots_of(Sequence& sequence) const {
    sequence.logits();
    sequence.save(folder.path / "saved");
    const std::string bytes = read_file(folder.path / "saved");
    const std::size_t size = sequence.size() * 3 * 2 * (is_exact() ? 3 * 16 + 8 : 32 * sizeof(float));
    const char* first = &bytes[bytes.size() - sizeof(base::Digest) - size];
    if (is_exact()) return {first, first + size};
    Floats slots(size / sizeof(float));
    std::memcpy(slots.data(), first, size);
    return slots;
  }

  bool has_fresh_slots(Sequence& sequence) const {
    Sequence fresh = rig_with(Options{{"chunk", "0"}}).sequence(sequence.tokens());
    return alike(slots_of(sequence), slots_of(fresh));
  }

  // The logits of each of the head's passes while the sequence goes on.
  static Floats drafts(const Rig& rig, Sequence& sequence) {
    Floats all;
    rig.head_backend->on_step = [&](const backend::Batch& batch) {
      all.insert(all.end(), batch.logits.begin(), batch.logits.end());
    };
    sequence.generate({.max_tokens = 40});
    rig.head_backend->on_step = {};
    return all;
  }

  const model::Model model = random_model(20);
  const model::Model head = random_head(model);
  const std::vector<Token> prompt = Rig().tokens(37);
  const ScratchFolder folder;
};

TEST_F(Head, ChangesNoBitOfAnAnswer) {
  int accepted = 0;
  for (const Sampling& sampling : {Sampling{.temperature = 0}, Sampling{.temperature = 0.6F}}) {
    const GenerateOptions options{.sampling = sampling, .max_tokens = 80};
    const Generation plain = Rig({}, model).generate(prompt, options);
    for (const char* chunk : {"1", "3", "7", "0"}) {
      for (const Options& shape : {tree_of("20", {{"chunk", chunk}}), Options{{"chunk", chunk}}}) {
        const Rig rig = rig_with(shape);
        const Generation answer = rig.generate(prompt, options);
        EXPECT_TRUE(same_answer(answer, plain)) << chunk;
        accepted += answer.draft.accepted;
        rig.check_pages();
      }
    }
  }
  EXPECT_GT(accepted, 10);
}

TEST_F(Head, GetsTheFeaturesOfEveryTokenChunkByChunkWhateverCameBefore) {
  for (const int chunk : {1, 7, 16}) {
    Rig rig = rig_with(tree_of("4", {{"prefill.chunk", std::to_string(chunk)}}));
    std::vector<Floats> fed;
    rig.head_backend->on_step = [&](const backend::Batch& batch) {
      if (batch.segments[0].stage != backend::Stage::prefill) return;
      EXPECT_LE(std::ssize(batch.segments[0].rows), chunk);
      for (const backend::Row& row : batch.segments[0].rows) {
        if (row.position > 0) fed.at(row.position - 1).assign(row.input, row.input + 120);
      }
    };
    Token first = 0;
    for (const int size : {30, 75, 9, 2}) {
      std::vector<Token> tokens = rig.tokens(size);
      tokens[0] = first++;
      fed.assign(size - 1, {});
      rig.generate(tokens, {.max_tokens = 10});
      const Floats whole = rig.plain.run(0, tokens, false, std::array{0, 1, 2}).features;
      for (int i = 0; i < size - 1; ++i) ASSERT_TRUE(alike(fed[i], std::span(whole).subspan(i * 120, 120)));
    }
  }
}

TEST_F(Head, AFixedTreeIsTheSameAtEveryChunkSizeAndHoweverThePromptCameAbout) {
  const Rig cold = rig_with(tree_of("9", {{"prefill.chunk", "0"}}));
  Sequence first = cold.sequence(prompt);
  const Floats expected = drafts(cold, first);
  ASSERT_GT(expected.size(), 50U * 33);
  for (const char* chunk : {"1", "7", "0"}) {
    for (const int shared : {0, 1, 16, 23, 36, 37}) {
      Rig rig = rig_with(tree_of("9", {{"prefill.chunk", chunk}}));
      std::vector<Token> other(prompt.begin(), prompt.begin() + shared);
      other.insert(other.end(), 20, 66);
      Sequence rewound = rig.sequence(other);
      rewound.rewind(shared);
      Sequence forked = rewound.fork();
      Sequence hit = rig.sequence();
      std::array sequences{&rewound, &forked, &hit};
      std::rotate(sequences.begin(), sequences.begin() + (shared + chunk[0]) % 3,
                  sequences.end());  // Only the first to run finds a token that is not cached.
      for (Sequence* sequence : sequences) {
        sequence->append(std::span(prompt).subspan(sequence->size()));
        EXPECT_TRUE(alike(drafts(rig, *sequence), expected)) << chunk << " " << shared;
      }
    }
  }
}

TEST_F(Head, APrefixHitRunsOnlyTheTokenBeforeTheBoundaryAgain) {
  const Rig rig = rig_with({});
  std::vector<Token> tokens = prompt;
  rig.sequence(tokens);
  tokens.back() = (tokens.back() + 1) % kVocabulary;
  Sequence other = rig.sequence(tokens);
  other.generate({.max_tokens = 20});
  EXPECT_EQ(rig.backend->rerun_rows, 2);  // That token, and the last one for its logits.
  EXPECT_TRUE(has_fresh_slots(other));
}

TEST_F(Head, AcceptedSideBranchesLeaveTheSlotsOfAFreshRun) {
  const Generation plain = Rig({}, model).generate(prompt, {.max_tokens = 50});
  const Rig rig = rig_with(tree_of("8"), scripted(prompt, plain.tokens));
  Sequence sequence = rig.sequence(prompt);
  EXPECT_GT(sequence.generate({.max_tokens = 50}).draft.accepted, 24);
  EXPECT_EQ(rig.backend->rerun_rows, 1);
  EXPECT_TRUE(has_fresh_slots(sequence));
}

TEST_F(Head, RandomOperationsInATinyPoolLeaveTheSlotsOfAFreshRun) {
  const ScratchFolder disk;
  Rig rig =
      rig_with(tree_of("6", {{"cache_memory", "48K"}, {"chunk", "5"}, {"disk_cache", disk.path.string()}}));
  std::array sequences{rig.sequence(), rig.sequence(), rig.sequence()};
  const auto below = [&](int limit) { return static_cast<int>(rig.random() % limit); };
  for (int i = 0; i < 150; ++i) {
    Sequence& sequence = sequences[below(3)];
    const int choice = sequence.size() == 0 ? 0 : sequence.size() > 50 ? 1 : below(6);
    if (choice == 0) sequence.append(random_tokens(rig.random, 1 + below(20), 2));
    if (choice == 1) sequence.rewind(below(sequence.size()));
    if (choice == 2) sequence.generate({.max_tokens = 1 + below(12)});
    if (choice == 3) sequences[below(3)] = sequence.fork();
    if (choice == 4) {
      sequence.append_tree(rig.tokens(4), std::array{-1, -1, 0, 1});
      sequence.accept(std::array{1, 3});
    }
    if (choice == 5) {
      sequence.save(folder.path / "moved");
      sequences[below(3)].load(folder.path / "moved");
    }
    if (sequence.size() > 0 && below(3) == 0) {
      ASSERT_TRUE(has_fresh_slots(sequence)) << i;
    }
    rig.check_pages();
  }
}

TEST_F(Head, ADiskCacheServesOnlyTheHeadThatWroteIt) {
  const Options options{{"disk_cache", (folder.path / "disk").string()}};
  const model::Model other = random_head(model, 8);
  const auto cached = [&](const model::Model* some) {
    return Rig(options, model, {}, {}, some).generate(prompt, {.max_tokens = 1}).cached_tokens;
  };
  for (const int expected : {0, 37}) {
    for (const model::Model* some : std::array<const model::Model*, 3>{&head, &other, nullptr})
      EXPECT_EQ(cached(some), expected);
  }
}

TEST_F(Head, SeveralAnswersShareStepsInATightPoolUpToItsLastSlot) {
  const Rig rig = rig_with(tree_of("5", {{"cache_memory", "36K"}}));
  std::ptrdiff_t widest = 0;
  rig.backend->on_step = [&](const backend::Batch& batch) {
    widest = std::max(widest, std::ranges::count_if(batch.segments, [](const backend::Segment& segment) {
                        return segment.stage == backend::Stage::generate && segment.rows.size() > 1;
                      }));
  };
  const Rig plain(Options{{"cache_memory", "24K"}}, model);
  const std::vector<Token> start{4, 5, 6};
  EXPECT_TRUE(std::ranges::equal(engine::generate_many(rig.runtime, start, 3, {}),
                                 engine::generate_many(plain.runtime, start, 3, {}), same_answer));
  EXPECT_EQ(widest, 3);
  rig.check_pages();
}

TEST_F(Head, AllocatesNothingOnceItsBuffersHaveGrown) {
  const Rig rig = rig_with(tree_of("8", {{"threads", "2"}}));
  std::vector<std::int64_t> counts;
  counts.reserve(400);
  GenerateOptions options{.max_tokens = 200};
  options.on_piece = [&](const Piece&) { counts.push_back(allocations()); };
  for (int run = 0; run < 2; ++run) rig.generate(prompt, options);
  EXPECT_EQ(counts[399], counts[210]);
}

}  // namespace
}  // namespace octavo::testing
