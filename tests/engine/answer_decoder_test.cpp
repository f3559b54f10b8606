#include "engine/jobs/answer_decoder.h"

#include <gtest/gtest.h>

namespace octavo::engine {
namespace {

enum Word : Token { kPad, kThink, kEndThink, kCall, kClose, kInst, kLineBreak, kYes, kNo, kStop };

Vocabulary word_vocabulary() {
  static constexpr std::array<std::string_view, 10> kWords{"<pad>", "[THINK]", "[/THINK]", "[CALL]", " [/",
                                                           "INST]", "\n",      " yes",     " no",    "."};
  return {.size = kWords.size(),
          .bytes = [](Token token) { return kWords.at(token); },
          .is_special = [](Token token) { return token <= kCall; }};
}

std::string decoded(const std::vector<Token>& answer, const GenerateOptions& options = {},
                    const Vocabulary& vocabulary = word_vocabulary(),
                    const std::vector<Token>& prompt = {kYes}) {
  AnswerDecoder decoder(options, vocabulary, prompt, 0);
  for (const Token token : answer) {
    if (decoder.add(token)) break;
  }
  decoder.finish();
  return std::string(decoder.text().sendable());
}

TEST(AnswerDecoder, LeavesOutSpecialTokensThatNothingAsksFor) {
  const std::vector<Token> answer{kThink, kYes, kPad, kEndThink, kCall, kNo};
  EXPECT_EQ(decoded(answer), " yes no");
  EXPECT_EQ(decoded(answer, {.shown_markers = {"[CALL]{"}}), " yes[CALL] no");
  EXPECT_EQ(decoded(answer, {.thinking_start = "[THINK]", .thinking_end = "[/THINK]"}),
            "[THINK] yes[/THINK] no");
  EXPECT_EQ(decoded(answer, {.stop = {"<pad>"}}), " yes");
}

TEST(AnswerDecoder, DropsTheFirstSpaceOnlyWhereTheTemplateOpensAnAnswer) {
  Vocabulary vocabulary = word_vocabulary();
  vocabulary.answer_openings = {"", "\n[/INST] "};
  EXPECT_EQ(decoded({kYes, kNo}, {}, vocabulary, {kNo, kClose, kInst}), "yes no");
  EXPECT_EQ(decoded({kPad, kYes}, {}, vocabulary, {kClose, kInst, kLineBreak}), "yes");
  EXPECT_EQ(decoded({kYes}, {}, vocabulary, {kClose, kInst, kNo}), " yes");
  EXPECT_EQ(decoded({kYes}, {}, vocabulary, {kInst}), " yes");
}

TEST(AnswerDecoder, ThinkingMayBeginInThePrompt) {
  const GenerateOptions options{.stop = {"."}, .thinking_start = "[THINK]", .thinking_end = "[/THINK]"};
  const std::vector<Token> answer{kNo, kStop, kEndThink, kYes, kStop};
  EXPECT_EQ(decoded(answer, options, word_vocabulary(), {kThink, kLineBreak}), " no.[/THINK] yes");
  EXPECT_EQ(decoded(answer, options, word_vocabulary(), {kThink, kEndThink}), " no");
}

TEST(AnswerDecoder, TheModelsOwnStopStringsActLikeItsEndTokens) {
  Vocabulary vocabulary = word_vocabulary();
  vocabulary.default_stops = {"."};
  const std::vector<Token> answer{kYes, kStop, kNo};
  EXPECT_EQ(decoded(answer, {}, vocabulary), " yes");
  EXPECT_EQ(decoded(answer, {.stop = {"no"}}, vocabulary), " yes");
  EXPECT_EQ(decoded(answer, {.ignore_end_tokens = true}, vocabulary), " yes. no");
  EXPECT_EQ(decoded(answer, {.json_schema = "{}"}, vocabulary), " yes. no");
}

}  // namespace
}  // namespace octavo::engine
