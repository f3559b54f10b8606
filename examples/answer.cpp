// Streams an answer, and then asks a follow-up, for which the first turn is already in the cache.

#include <octavo/engine.h>

#include <iostream>

int main(int argc, char** argv) try {
  octavo::Engine engine(argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM2-360M-Instruct");

  octavo::GenerateOptions options;
  options.max_tokens = 60;
  options.on_piece = [](const octavo::Piece& piece) { std::cout << piece.text << std::flush; };

  octavo::Chat chat;
  for (const char* question : {"What is the capital of France?", "And of Italy?"}) {
    chat.messages.push_back({.role = "user", .content = question});
    const octavo::Generation answer = engine.generate(engine.tokenizer().encode_chat(chat), options);
    chat.messages.push_back({.role = "assistant", .content = answer.text});
    std::cout << "\n(" << answer.cached_tokens << " of " << answer.prompt_tokens
              << " prompt tokens cached)\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
