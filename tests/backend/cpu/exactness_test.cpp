#include <gtest/gtest.h>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/weights.h"
#include "support/backend_contract.h"
#include "support/helpers.h"
#include "support/random_model.h"

namespace octavo::cpu {
namespace {

using testing::PlainCache;

std::vector<float> in_chunks(PlainCache& cache, std::span<const Token> tokens, int chunk) {
  std::vector<float> logits;
  for (int past = 0; past < std::ssize(tokens); past += chunk) {
    const auto part = tokens.subspan(past, std::min<std::size_t>(chunk, tokens.size() - past));
    std::ranges::copy(cache.run(past, part).logits, std::back_inserter(logits));
  }
  return logits;
}

TEST(Exactness, ChunksThreadsAndPagesChangeNoBitInAnyPrecision) {
  std::mt19937 generator(1);
  const std::vector<Token> tokens = testing::random_tokens(generator, 275, 67);
  const model::Model model = testing::random_model(40);
  for (const WeightMode weights : {WeightMode::q8, WeightMode::q4, WeightMode::native}) {
    for (const KvType kv : {KvType::f16, KvType::f32, KvType::q8, KvType::k16v8}) {
      const std::vector<float> whole = PlainCache(model, {weights, kv}).run(0, tokens).logits;
      for (const auto& [threads, page_tokens] : {std::pair(1, 16), std::pair(2, 256), std::pair(3, 32)}) {
        PlainCache cache(model, {weights, kv, page_tokens, "auto", threads, threads});
        for (const int chunk : {1, 7, 64, 275}) {
          ASSERT_TRUE(in_chunks(cache, tokens, chunk) == whole) << threads << " threads, chunk " << chunk;
        }
      }
    }
  }
}

TEST(Exactness, AWindowOfEightIsTheSameInEveryChunkAndOnEveryInstructionSet) {
  std::mt19937 generator(2);
  const std::vector<Token> tokens = testing::random_tokens(generator, 50, 67);
  const std::vector<float> fastest = PlainCache(testing::random_model(8), {}).run(0, tokens).logits;
  EXPECT_FALSE(PlainCache(testing::random_model(9), {}).run(0, tokens).logits == fastest);
  for (const InstructionSet& set : available_instruction_sets()) {
    PlainCache cache(testing::random_model(8), {.instruction_set = std::string(set.name)});
    const std::vector<float> whole = set.name == "portable" ? cache.run(0, tokens).logits : fastest;
    for (const int chunk : {1, 7, 8, 9, 16})
      EXPECT_TRUE(in_chunks(cache, tokens, chunk) == whole) << set.name;
  }
}

TEST(Exactness, EachNodeOfATreeHasTheBitsOfItsOwnPlainSequence) {
  std::mt19937 generator(3);
  const model::Model model = testing::random_model(10);
  PlainCache cache(model, {.prefill_threads = 2, .generate_threads = 2});
  PlainCache plain(model, {});
  std::vector<backend::PageId> pages(32);
  std::iota(pages.begin(), pages.end(), 0);
  const backend::PageTable table = pages;
  for (const int past : {0, 5, 32, 250}) {
    const std::vector<Token> prefix = testing::random_tokens(generator, past, 67);
    if (past > 0) cache.run(0, prefix);
    std::vector<backend::Row> rows;
    std::vector<std::vector<Token>> paths;
    for (int i = 0; i < 40; ++i) {
      const int parent = std::max(i - 1 - static_cast<int>(generator() % 3), -1);
      paths.push_back(parent < 0 ? prefix : paths[parent]);
      paths.back().push_back(static_cast<Token>(generator() % 67));
      rows.push_back({paths.back().back(), static_cast<int>(paths.back().size()) - 1, parent, false, true});
    }
    std::vector<float> logits(rows.size() * 67);
    const backend::Segment segment{backend::Stage::generate, table, past, rows};
    cache.backend().forward({{&segment, 1}, logits, {}});
    for (int i = 0; i < 40; i += past < 100 ? 1 : 13) {
      ASSERT_TRUE(plain.last_logits(paths[i]) ==
                  std::vector(logits.begin() + i * 67, logits.begin() + (i + 1) * 67))
          << past << " " << i;
    }
  }
}

// The past is copied together from a few slots, because computing it would take long. The longest one has
// more spans than one wave takes.
TEST(Exactness, ThreadsThatShareOutTheSpansOfOneSequenceChangeNoBit) {
  model::Model model = testing::random_model(600);
  model.spec.context = 11'264;
  for (const auto& [kv, past, rows] : {std::tuple(KvType::f16, 1020, 7), std::tuple(KvType::q8, 900, 1),
                                       std::tuple(KvType::k16v8, 11'100, 24)}) {
    std::vector<std::vector<float>> logits;
    for (const int threads : {1, 3}) {
      std::mt19937 generator(4);
      PlainCache cache(model, {WeightMode::q8, kv, 32, "auto", threads, threads});
      cache.run(0, testing::random_tokens(generator, 50, 67));
      PlainCache::Slots slots = cache.slots(50);
      while (std::ssize(slots) < past) slots.push_back(slots[generator() % 50]);
      cache.set_slots(slots);
      logits.push_back(cache.run(past, testing::random_tokens(generator, rows, 67)).logits);

      const std::array<backend::Row, 3> tree{
          {{1, past, -1, false, true}, {2, past, -1, false, true}, {3, past + 1, 1, false, true}}};
      const backend::Segment segment{backend::Stage::generate, cache.pages(), past, tree};
      logits.emplace_back(3 * 67);
      cache.backend().forward({{&segment, 1}, logits.back()});
    }
    EXPECT_TRUE(logits[0] == logits[2] && logits[1] == logits[3]) << past;
  }
}

TEST(Exactness, SixtyFourThreadsChangeNoBit) {
  std::mt19937 generator(7);
  const std::vector<Token> tokens = testing::random_tokens(generator, 900, 67);
  model::ModelSpec spec = testing::random_spec();
  spec.context = 1024;
  spec.layers[0].mlp = model::Mlp{4096};
  const model::Model model = testing::random_model(spec);
  std::vector<std::vector<float>> logits;
  for (const int threads : {1, 64}) {
    PlainCache cache(model, {.prefill_threads = threads, .generate_threads = threads});
    logits.push_back(in_chunks(cache, tokens, 299));
  }
  EXPECT_TRUE(logits[0] == logits[1]);
}

TEST(Exactness, TheFingerprintFollowsWhatChangesTheBitsAndNothingElse) {
  const auto of = [](const model::Model& model, const Settings& settings) {
    return make_backend(model, settings)->fingerprint();
  };
  const model::Model model = testing::random_model();
  const base::Digest usual = of(model, {});
  EXPECT_EQ(of(model, {.page_tokens = 64, .prefill_threads = 2}), usual);
  EXPECT_NE(of(model, {.weights = WeightMode::q4}), usual);
  for (const KvType kv : {KvType::f16, KvType::f32, KvType::q8}) EXPECT_NE(of(model, {.kv = kv}), usual);
  EXPECT_NE(of(testing::random_model(8), {}), usual);
  EXPECT_NE(of(testing::random_model(0, 2), {}), usual);
  model::Model changed = model;
  changed.spec.layers[1].attention().rope.frequencies[3] *= 2;
  EXPECT_NE(of(changed, {}), usual);
  for (const model::Model& each : {model, testing::random_head(model)})
    testing::expect_every_weight_counts(each, [&](const model::Model& some) { return of(some, {}); });
}

// A model of only one layer of `whole`, whose embedding is `inputs`.
model::Model one_layer_of(const model::Model& whole, int layer, const std::vector<float>& inputs) {
  model::Model part = whole;
  part.spec.layers = {whole.spec.layers[layer]};
  const auto move_to_front = [&](auto& weights, const auto& all) {
    std::erase_if(weights, [](const auto& entry) { return entry.first.layer != model::kNoLayer; });
    for (const auto& [id, weight] : all) {
      if (id.layer == layer) weights[{0, id.role}] = weight;
    }
  };
  move_to_front(part.linears, whole.linears);
  move_to_front(part.norms, whole.norms);
  const int hidden = whole.spec.hidden_size;
  part.linears[model::Role::embedding].weight = {formats::ElementType::f32,
                                                 static_cast<int>(inputs.size()) / hidden, hidden,
                                                 std::as_bytes(std::span(inputs))};
  return part;
}

model::Model with_layers_of_different_shapes() {
  model::ModelSpec spec = testing::random_spec();
  spec.layers.resize(3, spec.layers[0]);
  const auto reshape = [&](int layer, int heads, int kv_heads, int head_size, int mlp_size) {
    model::Attention& attention = spec.layers[layer].attention();
    std::tie(attention.heads, attention.kv_heads, attention.head_size) =
        std::tuple(heads, kv_heads, head_size);
    spec.layers[layer].mlp = model::Mlp{mlp_size};
  };
  reshape(1, 3, 3, 48, 40);
  reshape(2, 5, 1, 16, 100);
  spec.layers[0].attention().window = 20;
  spec.layers[2].attention().rope.frequencies.resize(3);
  return testing::random_model(spec);
}

TEST(Exactness, LayersOfDifferentShapesEachGiveTheBitsOfAModelOfThatLayerAlone) {
  const model::Model model = with_layers_of_different_shapes();
  std::mt19937 generator(5);
  const std::vector<Token> tokens = testing::random_tokens(generator, 100, 67);
  std::vector<Token> row_numbers(tokens.size());
  std::iota(row_numbers.begin(), row_numbers.end(), 0);
  for (const KvType kv : {KvType::f16, KvType::f32, KvType::q8, KvType::k16v8}) {
    for (const bool is_sparse : {false, true}) {
      Settings settings{.weights = WeightMode::native, .kv = kv};
      if (is_sparse) settings.sparse = {.block = 16, .threshold = 0.3F};
      const auto features = [&](const model::Model& some, std::span<const Token> input, int layer) {
        PlainCache cache(some, settings);
        cache.sparse_end = static_cast<int>(input.size());
        return cache.run(0, input, false, {&layer, 1}).features;
      };
      for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
        const std::vector<float> inputs = features(model, tokens, layer);
        EXPECT_TRUE(features(one_layer_of(model, layer, inputs), row_numbers, 1) ==
                    features(model, tokens, layer + 1))
            << "layer " << layer << ", KV type " << static_cast<int>(kv) << ", sparse " << is_sparse;
      }
    }
  }
}

TEST(Exactness, LayersOfDifferentShapesSurviveChunksExportCopiesAndTrees) {
  const model::Model model = with_layers_of_different_shapes();
  std::mt19937 generator(6);
  std::vector<Token> tokens = testing::random_tokens(generator, 41, 67);
  for (const KvType kv : {KvType::f16, KvType::q8, KvType::k16v8}) {
    const Settings settings{.kv = kv};
    PlainCache plain(model, settings);
    const std::vector<float> whole = plain.run(0, tokens).logits;
    const std::vector<float> last(whole.end() - 67, whole.end());
    PlainCache cache(model, settings);
    EXPECT_TRUE(in_chunks(cache, tokens, 7) == whole);

    PlainCache imported(model, settings);
    imported.set_slots(plain.slots(39));
    // The second and third rows are a side branch, whose first row is then accepted.
    const std::array<backend::Row, 3> tree{
        {{1, 39, -1},
         {tokens[39], 39, -1},
         {.token = tokens[40], .position = 40, .parent = 1, .wants_logits = true}}};
    const backend::Segment segment{backend::Stage::generate, imported.pages(), 39, tree};
    std::vector<float> logits(67);
    imported.backend().forward({{&segment, 1}, logits});
    EXPECT_TRUE(logits == last);
    imported.backend().copy_slots(std::array{backend::SlotCopy{40, 39}});
    EXPECT_TRUE(imported.run(40, std::span(tokens).last(1)).logits == last);
  }
}

// The weights take several of the parts in which they are written.
TEST(CpuBackend, WeightsLargerThanMemoryRunFromTheirFileWithTheSameBits) {
  const testing::ScratchFolder folder;
  model::ModelSpec spec = testing::random_spec();
  spec.layers[0].mlp = model::Mlp{30000};
  model::Model model = testing::random_model(spec);
  model.files = {folder.path / "model"};
  testing::write_file(model.files[0], "weights");
  const std::vector<Token> tokens{1, 2, 3};
  Settings settings{.weights = WeightMode::native};
  const std::vector<float> expected = testing::PlainCache(model, settings).last_logits(tokens);

  settings.memory_bytes = 1 << 20;
  EXPECT_TRUE(testing::refuses("a weight_cache", [&] { make_backend(model, settings); }));
  settings.weight_cache = folder.path;
  std::string warnings;
  settings.on_warning = [&](const std::string& warning) { warnings += warning; };
  EXPECT_EQ(testing::PlainCache(model, settings).last_logits(tokens), expected);
  EXPECT_TRUE(warnings.ends_with("this will be slow"));
  model.evict = [](std::span<const std::byte>) { ADD_FAILURE() << "the weights are packed again"; };
  EXPECT_EQ(testing::PlainCache(model, settings).last_logits(tokens), expected);
}

TEST(CpuBackend, EachRowsQueriesAreScaledByItsOwnPosition) {
  testing::expect_queries_scaled_by_position([](const model::Model& model) {
    return PlainCache(model, {.weights = WeightMode::native, .kv = KvType::f32});
  });
}

TEST(CpuBackend, APassMayPauseChangeThreadsOrBeAbandoned) {
  const model::Model model = testing::random_model(20);
  const Settings settings{.prefill_threads = 2, .pool = std::make_shared<base::ThreadPool>(2)};
  testing::expect_resumable_passes([&] { return PlainCache(model, settings); }, model.spec.layer_count());
}

TEST(CpuBackend, EachAdvanceTakesItsThreadsBackFromAnotherBackend) {
  const auto pool = std::make_shared<base::ThreadPool>(2);
  PlainCache cache(testing::random_model(), {.prefill_threads = 2, .pool = pool});
  const backend::Row row;
  const backend::Segment segment{backend::Stage::prefill, cache.pages(), 0, {&row, 1}};
  cache.backend().start({{&segment, 1}});
  for (bool is_done = false; !is_done;) {
    pool->use_threads(1);
    is_done = cache.backend().advance();
    EXPECT_EQ(pool->threads(), 2);
  }
}

TEST(CpuBackend, PackingReportsItsProgressUpToTheWeightsSize) {
  std::vector<std::uint64_t> done;
  std::uint64_t total = 0;
  const auto on_pack = [&](std::uint64_t done_bytes, std::uint64_t total_bytes) {
    done.push_back(done_bytes);
    total = total_bytes;
  };
  const model::Model model = testing::random_model();
  make_backend(model, {.on_pack = on_pack});
  ASSERT_GT(done.size(), 3U);
  EXPECT_TRUE(std::ranges::is_sorted(done) && done.back() == total);
  EXPECT_EQ(total, packed_bytes(model, WeightMode::automatic));
}

TEST(CpuBackend, AnotherThreadMayAskForTheReportDuringAPass) {
  PlainCache cache(testing::random_model(), {.sparse = SparseSettings{.block = 16, .threshold = 0.1F}});
  cache.sparse_end = 300;
  testing::expect_reports_during_passes(cache);
  EXPECT_LT(formats::Json::parse(cache.backend().report())["sparse"]["density"], 1);
}

}  // namespace
}  // namespace octavo::cpu
