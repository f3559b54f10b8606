// head_probe MODEL HEAD|mtp TOKEN... generates in float32, with a fixed tree and chunks of 5. It prints all
// the tokens, and for each row that the head drafted from: its root's position, its path from there, its
// logits.

#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/rig.h"
#include "model/eagle3.h"

int main(int argc, char** argv) try {
  using namespace octavo;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const model::Model model = model::load_model(words.at(0));
  const model::Model head =
      words.at(1) == "mtp" ? model.read_mtp_head(model) : model::load_eagle_head(words.at(1), model);
  const Options options{{"weights", "native"},   {"kv", "f32"},          {"prefill.chunk", "5"},
                        {"cache_memory", "64M"}, {"draft_tokens", "40"}, {"draft_depth", "4"},
                        {"draft", "ngram"}};
  const engine::Settings settings(octavo::testing::on_tested_backend(options));
  const auto watched =
      std::make_shared<octavo::testing::WatchedBackend>(engine::make_backend(head, settings));
  nlohmann::json result;
  watched->on_step = [&](const backend::Batch& batch) {
    const backend::Segment& segment = batch.segments[0];
    auto logits = batch.logits.begin();
    for (int i = 0; i < std::ssize(segment.rows); ++i) {
      if (!segment.rows[i].wants_logits) continue;
      std::vector<Token> path;
      for (int row = i; row >= 0; row = segment.rows[row].parent)
        path.insert(path.begin(), segment.rows[row].token);
      const std::vector<float> own(logits, logits + head.spec.vocabulary_size);
      logits += head.spec.vocabulary_size;
      result["rows"].push_back({{"root", segment.past}, {"path", path}, {"logits", own}});
    }
  };
  engine::Runtime::Parts parts{.spec = model.spec,
                               .vocabulary = {model.spec.vocabulary_size, [](Token) { return "x"; }},
                               .backend = engine::make_backend(model, settings)};
  engine::add_head(parts, head, watched);
  Sequence sequence = std::make_shared<engine::Runtime>(std::move(parts), settings)->sequence();
  std::vector<Token> prompt;
  for (const std::string& word : std::span(words).subspan(2)) prompt.push_back(std::stoi(word));
  sequence.append(prompt);
  sequence.generate({.sampling = {.seed = 0}, .max_tokens = 10});
  result["tokens"] = sequence.tokens();
  std::cout << result;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
