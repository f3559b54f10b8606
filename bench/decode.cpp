// bench_decode MODEL [KEY VALUE]... reads a JSON object {"prompt", "tokens"} from each line of its input,
// decodes greedily, and prints a line of JSON. A prompt is a user's message or a list of token ids. For token
// ids, decoding ignores end tokens.

#include <iostream>
#include <nlohmann/json.hpp>

#include "octavo/engine.h"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  octavo::Options options;
  for (std::size_t i = 1; i < words.size(); i += 2) options.values[words[i]] = words.at(i + 1);
  octavo::Engine engine(words.at(0), options);
  for (std::string line; std::getline(std::cin, line);) {
    const nlohmann::json request = nlohmann::json::parse(line);
    const nlohmann::json& prompt = request["prompt"];
    const octavo::Generation answer =
        engine.generate(prompt.is_array() ? prompt.get<std::vector<octavo::Token>>()
                                          : engine.tokenizer().encode_chat({{{"user", prompt}}}),
                        {.sampling = {.temperature = 0},
                         .max_tokens = request["tokens"].get<int>(),
                         .ignore_end_tokens = prompt.is_array()});
    const nlohmann::json result{{"tokens", answer.tokens},
                                {"logprobs", answer.logprobs},
                                {"info", nlohmann::json::parse(engine.info())},
                                {"density", answer.density},
                                {"prefill_ms", answer.prefill_ms},
                                {"decode_ms", answer.decode_ms},
                                {"proposed", answer.draft.proposed},
                                {"accepted", answer.draft.accepted}};
    std::cout << result << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
