#include "options/reader.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "octavo/error.h"
#include "options/config.h"
#include "options/properties.h"
#include "options/sampling.h"
#include "options/table.h"

namespace octavo::options {
namespace {

// The message of the invalid_argument that `work` throws, or "accepted".
template <class Work>
std::string refusal_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::invalid_argument);
    return error.what();
  }
  return "accepted";
}

Reader on_cpu(const Values& values) { return Reader(values); }

Reader on_openvino(Values values) {
  values["backend"] = "openvino";
  return Reader(values);
}

TEST(OptionTable, NoKeyShortFlagOrAliasIsDeclaredTwice) {
  std::set<std::string> seen;
  for (const AnyOption& option : kTable.all()) {
    const About& about = option.about;
    std::vector<std::string> names;
    for (const Key& key : keys_of(about)) names.push_back(key.name);
    if (about.short_flag != '\0') names.push_back({'-', about.short_flag});
    if (!about.npuw_name.empty()) names.emplace_back(about.npuw_name);
    for (const std::string& name : names) EXPECT_TRUE(seen.insert(name).second) << name;
  }
}

TEST(OptionReader, DefaultsDependOnTheBackendAndTheStage) {
  EXPECT_EQ(on_cpu({}).get(kTable.chunk, Stage::prefill), 256);
  EXPECT_EQ(on_cpu({}).get(kTable.chunk, Stage::generate), 64);
  EXPECT_EQ(on_openvino({}).get(kTable.chunk, Stage::prefill), 128);
  EXPECT_EQ(on_cpu({}).get(kTable.draft), "auto");
  EXPECT_EQ(on_openvino({}).get(kTable.draft), "none");
  EXPECT_EQ(on_cpu({}).find(kTable.draft), std::nullopt);
}

TEST(OptionReader, AStagesValueWinsButTheTopLevelOneIsStillChecked) {
  const Reader reader = on_cpu({{"threads", "3"}, {"generate.threads", "2"}});
  EXPECT_EQ(reader.find(kTable.threads, Stage::prefill), 3);
  EXPECT_EQ(reader.find(kTable.threads, Stage::generate), 2);
  EXPECT_EQ(reader.find_exactly(kTable.threads, Stage::prefill), std::nullopt);
  EXPECT_EQ(refusal_of([] {
              on_cpu({{"threads", "0"}, {"prefill.threads", "2"}}).find(kTable.threads, Stage::prefill);
            }),
            "threads is '0', but must be a whole number from 1 to 1024");
}

TEST(OptionReader, AnIntegerIsWholeDecimalAndWithinItsRange) {
  const auto page = [](const std::string& text) {
    return on_cpu({{"page_tokens", text}}).get(kTable.page_tokens);
  };
  EXPECT_EQ(page("016"), 16);
  EXPECT_EQ(page("4096"), 4096);
  for (const char* wrong : {"0", "4112", "24", "32.0", "32 ", "0x20", "4294967328", ""})
    EXPECT_TRUE(refusal_of([&] { page(wrong); }).starts_with("page_tokens is ")) << wrong;
  EXPECT_EQ(on_openvino({{"page_tokens", "24"}}).get(kTable.page_tokens), 24);
}

TEST(OptionReader, AFractionIsFromZeroToOne) {
  const auto share = [](const std::string& text) {
    return on_cpu({{"sparse_threshold", text}}).get(kTable.sparse_threshold);
  };
  EXPECT_EQ(share("0"), 0);
  EXPECT_EQ(share("1"), 1);
  for (const char* wrong : {"-0.1", "1.01", "nan", "50%"})
    EXPECT_TRUE(refusal_of([&] { share(wrong); }).ends_with("a number from 0 to 1")) << wrong;
}

TEST(OptionReader, ASizeCountsInPowersOf1024) {
  const auto size = [](const std::string& text) {
    return on_cpu({{"cache_memory", text}}).find(kTable.cache_memory);
  };
  EXPECT_EQ(size("1000"), 1000U);
  EXPECT_EQ(size("7 B"), 7U);
  EXPECT_EQ(size("2k"), 2048U);
  EXPECT_EQ(size("1.5MB"), 1572864U);
  EXPECT_EQ(size("3 GiB"), 3221225472U);
  EXPECT_EQ(size("1T"), 1099511627776U);
  for (const char* wrong : {"0", "-1G", "G", "1X", "1GG", "1e30", "inf", "nan"})
    EXPECT_TRUE(refusal_of([&] { size(wrong); }).ends_with("a size such as 512M or 4G")) << wrong;
}

TEST(OptionReader, AChoiceIsReadInAnyCaseAndDependsOnTheBackend) {
  EXPECT_EQ(on_cpu({{"kv", "Q8"}}).get(kTable.kv), KvType::q8);
  EXPECT_EQ(on_openvino({{"weights", "f32"}}).get(kTable.weights), WeightMode::f32);
  EXPECT_EQ(on_cpu({{"sparse_stride", "16"}}).get(kTable.sparse_stride), 16);
  EXPECT_EQ(refusal_of([] {
              on_openvino({{"kv", "q8"}}).get(kTable.kv);
            }),
            "kv is 'q8', but must be f16 or f32");
  EXPECT_EQ(refusal_of([] {
              on_cpu({{"weights", "f32"}}).get(kTable.weights);
            }),
            "weights is 'f32', but must be auto or q8 or q4 or native");
}

TEST(OptionReader, AKeyIsRefusedWhereItHasNoEffect) {
  for (const char* key :
       {"prefill.kv", "generate.hint", "pad_token_id", "PERF_COUNT", "prefill.PERF_COUNT"}) {
    EXPECT_NE(refusal_of([&] {
                on_cpu({{key, "1"}});
              }).find("only with backend openvino"),
              std::string::npos)
        << key;
    EXPECT_EQ(refusal_of([&] { on_openvino({{key, "1"}}); }), "accepted") << key;
  }
  for (const char* key : {"hint", "prefill.context", "Threads", "THREADS", "prefill.THREADS",
                          "other.PERF_COUNT", "++CACHE_DIR", ""})
    EXPECT_TRUE(refusal_of([&] { on_openvino({{key, "1"}}); }).starts_with("there is no option")) << key;
}

TEST(OptionReader, NpuwsNamesResolveInAnyCaseWithOrWithoutTheirPrefix) {
  const Values expected{{"prefill.chunk", "8"}, {"generate.hint", "best_perf"}, {"prefill.A", "1"}};
  EXPECT_EQ(resolve_aliases({{"npuw_llm_prefill_chunk_size", "8"},
                             {"GENERATE_HINT", "best_perf"},
                             {"++NPUW_LLM_PREFILL_CONFIG.A", "1"}}),
            expected);
  EXPECT_EQ(resolve_aliases(expected), expected);
}

TEST(OptionReader, AStagesPropertiesWinOverTopLevelOnesAndAnEmptyMapCounts) {
  const auto config = formats::parse_json(
      R"({"A": 1, "B": true, "C": null, "++PREFILL_CONFIG": {"A": false}, "GENERATE_CONFIG": {}})",
      "the test");
  const Values values = resolve_aliases(flatten_config(config, "the test"));
  EXPECT_EQ(added_properties(values, Stage::prefill), (Properties{{"A", "NO"}, {"B", "YES"}}));
  EXPECT_EQ(added_properties(values, Stage::generate), (Properties{{"A", "1"}, {"B", "YES"}}));
  EXPECT_EQ(replacing_properties(values, Stage::prefill), std::nullopt);
  EXPECT_EQ(replacing_properties(values, Stage::generate), Properties());
}

TEST(OptionReader, AStagesOwnCacheFolderCanBeTurnedOff) {
  const Values values{{"prefill.CACHE_DIR", "false"}, {"GENERATE_CONFIG.CACHE_DIR", "none"}};
  EXPECT_EQ(added_properties(values, Stage::prefill), (Properties{{"CACHE_DIR", ""}}));
  EXPECT_EQ(replacing_properties(values, Stage::generate), (Properties{{"CACHE_DIR", ""}}));
}

TEST(OptionReader, ACacheFolderThatCannotBeMadeIsRefused) {
  EXPECT_THROW(on_cpu({{"weight_cache", "/dev/null/fol|der"}}).get(kTable.weight_cache), Error);
}

TEST(SamplingOptions, AValueOutOfRangeIsRefusedByName) {
  EXPECT_EQ(refusal_of([] { check_sampling({.top_k = 0, .top_p = 1, .repetition_penalty = 0.001F}); }),
            "accepted");
  EXPECT_EQ(refusal_of([] { check_sampling({.top_p = 2}); }), "top_p is 2, but must be from 0 to 1");
  EXPECT_EQ(refusal_of([] { check_sampling({.temperature = NAN}); }),
            "temperature is nan, but must be from 0 to 1000");
}

}  // namespace
}  // namespace octavo::options
