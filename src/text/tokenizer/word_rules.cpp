#include "text/tokenizer/word_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "text/tokenizer/description.h"

namespace octavo::text {
namespace {

constexpr std::string_view kLlama3Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|)"
    R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|)"
    R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
    R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|)"
    R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kDeepSeek3Words =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|)"
    R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
// The letters that have a case, without Georgian's Mkhedruli.
constexpr std::string_view kDeepSeekLetters = R"(\s?(?:(?![\x{10d0}-\x{10ff}])[\p{Lu}\p{Ll}\p{Lt}])+)";
constexpr std::string_view kDeepSeekMarks =
    R"(\s?[!-/:-~\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff5e}\x{2018}-\x{201f}\x{3000}-\x{3002}]+)";
constexpr std::string_view kDeepSeekAsianText = R"([\x{800}-\x{9fa5}\x{ac00}-\x{d7ff}]+)";
constexpr std::string_view kDigit = R"(\p{N})";

constexpr auto kWordRules = std::to_array<WordRules>({
    {.names = " llama3 llama-v3 llama-bpe lfm2 ",
     .splits = {kLlama3Words},
     .whole_words_first = true,
     .adds_bos = true},
    {.names = " dbrx smaug-bpe ", .splits = {kLlama3Words}},
    {.names = " gpt-4o ", .splits = {kGpt4oWords}},
    {.names = " qwen2 deepseek-r1-qwen ", .splits = {kQwen2Words}, .nfc = true},
    {.names = " qwen35 ", .splits = {kQwen35Words}, .nfc = true},
    {.names = " tekken pixtral ", .splits = {kTekkenWords}, .whole_words_first = true, .adds_bos = true},
    {.names = " smollm starcoder refact ", .splits = {kDigit, kGpt2Words}},
    {.names = " command-r ", .splits = {kDigit, kGpt2Words}, .nfc = true},
    {.names = " gpt-2 ", .splits = {kGpt2Words}},
    {.names = " mpt olmo ", .splits = {kGpt2Words}, .nfc = true},
    {.names = " falcon ", .splits = {R"([\p{P}$+<=>^~|`]+)", kGpt2Words, "[0-9]{3}"}},
    {.names = " deepseek-coder ",
     .splits = {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", kDeepSeekAsianText, kDigit}},
    {.names = " deepseek-llm ",
     .splits = {R"([\r\n])", kDeepSeekLetters, kDeepSeekMarks, R"(\s+$)", kDeepSeekAsianText, R"(\p{N}+)"}},
    {.names = " deepseek-v3 ",
     .splits = {R"(\p{N}{1,3})", R"([\x{4e00}-\x{9fa5}\x{3040}-\x{30ff}]+)", kDeepSeek3Words}},
});

}  // namespace

const WordRules* find_word_rules(std::string_view name) {
  const auto* rules = std::ranges::find_if(kWordRules, [&](const WordRules& each) {
    return each.names.find(fmt::format(" {} ", name)) != name.npos;
  });
  return rules == kWordRules.end() ? nullptr : rules;
}

}  // namespace octavo::text
