// The time to compile a JSON schema, and to sample each token of an answer under it, on a real vocabulary.
// The first answer computes the masks that later ones reuse. Usage: bench_grammar MODEL VOCABULARY_SIZE

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/fail.h"
#include "octavo/tokenizer.h"
#include "sampling/grammar_state.h"

namespace {

using namespace octavo;
using Json = formats::OrderedJson;

struct Workload {
  std::string name;
  Json field, value;
};

std::vector<Workload> workloads() {
  const std::string text =
      "The owl sat on the old oak, and \"who\" was all that it said to the mice below it.";
  const Json words{"owl", "oak", "old oak", "mouse", "moon", "night", "nightjar", "wood"};
  Json wide{{"type", "object"}}, record, map;
  for (int index = 0; index < 200; ++index) {
    const std::string name = fmt::format("field_{}", index);
    wide["properties"][name] = {{"type", "string"}};
    if (index % 20 == 0) record[name] = "owl";
    map[name] = {{"word", words[index % words.size()]}, {"count", index}};
  }
  return {{"string", {{"type", "string"}}, text},
          {"maxLength", {{"type", "string"}, {"maxLength", 500}}, text},
          {"pattern", {{"type", "string"}, {"pattern", "^[A-Z].*\\.$"}}, text},
          {"pattern, maxLength", {{"type", "string"}, {"pattern", "^\\S"}, {"maxLength", 3000}}, text},
          {"counted pattern", {{"type", "string"}, {"pattern", "^.{1,100}$"}}, text},
          {"uri",
           {{"type", "string"}, {"format", "uri"}, {"maxLength", 2083}},
           "https://example.org/owls?page=2"},
          {"bounded number", {{"type", "number"}, {"minimum", -90}, {"maximum", 90}}, -0.1275862},
          {"uniqueItems", {{"type", "array"}, {"items", {{"type", "string"}}}, {"uniqueItems", true}}, words},
          {"200 optional", wide, record},
          {"any object", {{"type", "object"}}, map}};
}

// The mean and the longest time of a token, in milliseconds.
std::pair<double, double> write(const sampling::Grammar& grammar, const std::vector<Token>& tokens,
                                int size) {
  sampling::GrammarState state(grammar);
  sampling::Sampler sampler({.temperature = 0}, 0, size, {});
  std::vector<float> logits(size);
  double total = 0, longest = 0;
  for (const Token token : tokens) {
    logits[token] = 1;
    const auto start = base::Clock::now();
    if (state.sample(sampler, logits, 0).token != token)
      fail(ErrorKind::internal, "a valid token was masked");
    const double time = base::milliseconds_since(start);
    total += time;
    longest = std::max(longest, time);
    logits[token] = 0;
  }
  return {total / static_cast<double>(tokens.size()), longest};
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) fail(ErrorKind::invalid_argument, "usage: bench_grammar MODEL VOCABULARY_SIZE");
  const Tokenizer tokenizer(arguments[1]);
  const int size = std::stoi(arguments[2]);
  fmt::print("{:20} {:>8} {:>8} {:>8} {:>8}  (ms)\n", "", "compile", "first", "longest", "later");
  for (const auto& [name, field, value] : workloads()) {
    const sampling::GrammarCompiler compiler(size, [&](Token token) { return tokenizer.bytes(token); },
                                             {size - 1});
    const auto start = base::Clock::now();
    const sampling::Grammar grammar = compiler.json(Json{{"properties", {{"v", field}}}}.dump());
    const double compile = base::milliseconds_since(start);
    const std::vector<Token> tokens = tokenizer.encode(Json{{"v", value}}.dump(1));
    const auto [first, longest] = write(grammar, tokens, size);
    fmt::print("{:20} {:8.1f} {:8.2f} {:8.1f} {:8.2f}\n", name, compile, first, longest,
               write(grammar, tokens, size).first);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
