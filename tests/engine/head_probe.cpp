// head_probe MODEL HEAD|mtp TOKEN... generates in float32, with a fixed tree and chunks of 5. It prints all
// the tokens, and for each row that the head drafted from: its root's position, its path from there, its
// logits.

#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "engine/rig.h"
#include "model/assistant.h"
#include "model/eagle3.h"

int main(int argc, char** argv) try {
  using namespace octavo;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const model::Model model = model::load_model(words.at(0));
  const model::Model head = words.at(1) == "mtp" ? model.read_mtp_head(model)
                            : model::is_eagle_head(words[1])
                                ? model::load_eagle_head(words[1], model)
                                : model::join_assistant(model::load_model(words[1]), model, words[1]);
  const Options options{{"weights", "native"},   {"kv", "f32"},          {"prefill.chunk", "5"},
                        {"cache_memory", "64M"}, {"draft_tokens", "40"}, {"draft_depth", "4"},
                        {"draft", "ngram"}};
  const engine::Settings settings(octavo::testing::on_tested_backend(options));
  engine::Runtime::Parts parts{.spec = model.spec,
                               .vocabulary = {model.spec.vocabulary_size, [](Token) { return "x"; }},
                               .backend = engine::make_backend(model, settings)};
  const auto watched = std::make_shared<octavo::testing::WatchedBackend>(
      engine::make_head_backend(head, *parts.backend, settings));
  nlohmann::json result;
  // A row's input is the output of its parent, so that address gives the path to it.
  std::map<const float*, std::vector<Token>> paths;
  int root = 0;
  watched->on_step = [&](const backend::Batch& batch) {
    const float *logits = batch.logits.data(), *output = batch.features.data();
    for (const backend::Segment& segment : batch.segments) {
      for (const backend::Row& row : segment.rows) {
        if (!row.wants_logits) continue;
        const bool is_root = batch.input == backend::Input::features;
        if (is_root) root = row.position;
        std::vector<Token>& path = paths[output] = is_root ? std::vector<Token>() : paths.at(row.input);
        path.push_back(row.token);
        const std::vector<float> own(logits, logits + head.spec.vocabulary_size);
        result["rows"].push_back({{"root", root}, {"path", path}, {"logits", own}});
        logits += head.spec.vocabulary_size;
        output += head.spec.hidden_size;
      }
    }
  };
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
