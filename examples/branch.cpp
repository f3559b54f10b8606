// Reads a text once, continues it in two ways, and tries several next words in one pass.

#include <octavo/engine.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  octavo::Engine engine(argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM2-360M-Instruct");
  const octavo::Tokenizer& tokenizer = engine.tokenizer();

  octavo::Sequence facts = engine.sequence();
  facts.append(tokenizer.encode_prompt("The boat is red. The car is green.\nThe colour of the"));

  for (const char* ending : {" boat is", " car is"}) {
    octavo::Sequence branch = facts.fork();
    branch.append(tokenizer.encode(ending));
    std::cout << ending << branch.generate({.sampling = {.temperature = 0}, .max_tokens = 1}).text << '\n';
  }

  // Two candidates, both children of the sequence's end. Each gets a row of logits.
  const std::vector<octavo::Token> words{tokenizer.encode(" boat")[0], tokenizer.encode(" car")[0]};
  const std::vector<float> logits = facts.append_tree(words, std::vector{-1, -1});
  const auto second = logits.begin() + engine.vocabulary_size();
  const auto likeliest = static_cast<octavo::Token>(std::max_element(second, logits.end()) - second);
  facts.accept(std::vector{1});
  facts.append(std::vector{likeliest});
  std::cout << tokenizer.decode(facts.tokens()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
