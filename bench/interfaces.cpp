// bench_interfaces MODEL TOKENS [KEY VALUE]... reads the name of a way to get an answer from each line of its
// input, streams a greedy answer in that way, and prints the milliseconds that it took.

#include <iostream>
#include <map>

#include "base/clock.h"
#include "octavo/c.h"
#include "octavo/engine.h"

namespace {

void check(octavo_error* error) {
  if (error != nullptr) throw std::runtime_error(octavo_error_message(error));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  octavo::Options options;
  std::vector<octavo_setting> load_settings;
  for (std::size_t i = 2; i < words.size(); i += 2) {
    options.values[words[i]] = words.at(i + 1);
    load_settings.push_back({words[i].c_str(), words[i + 1].c_str()});
  }
  load_settings.push_back({});
  octavo::Engine engine(words.at(0), options);
  const octavo_load_options load{sizeof(load), load_settings.data()};
  octavo_engine* c_engine = nullptr;
  check(octavo_engine_open(words[0].c_str(), &load, &c_engine));

  const std::vector<octavo::Token> prompt{100, 200, 300};
  std::string text;
  const octavo::GenerateOptions generate{.sampling = {.temperature = 0},
                                         .max_tokens = std::stoi(words.at(1)),
                                         .ignore_end_tokens = true,
                                         .on_piece = [&](const octavo::Piece& piece) { text += piece.text; }};
  const octavo_setting settings[] = {
      {"temperature", "0"}, {"max_tokens", words[1].c_str()}, {"ignore_end_tokens", "true"}, {}};
  octavo_request request{.size = sizeof(request), .settings = settings, .user = &text};
  request.on_event = [](void* all, const octavo_event* event) {
    *static_cast<std::string*>(all) += event->text;
  };

  std::map<std::string, std::function<void()>> ways;
  ways["C++"] = [&] { engine.generate(prompt, generate); };
  ways["C, events"] = [&] {
    octavo_answer* answer = nullptr;
    check(octavo_engine_generate(c_engine, prompt.data(), prompt.size(), &request, &answer));
    octavo_answer_free(answer);
  };
  ways["C, generator"] = [&] {
    octavo_generator* generator = nullptr;
    check(octavo_generator_new(c_engine, prompt.data(), prompt.size(), &request, &generator));
    for (const char* piece = nullptr; octavo_generator_is_done(generator) == 0;)
      check(octavo_generator_step(generator, 1, &piece, nullptr));
    octavo_generator_free(generator);
  };
  for (std::string name; std::getline(std::cin, name); text.clear()) {
    const auto start = octavo::base::Clock::now();
    ways.at(name)();
    std::cout << octavo::base::milliseconds_since(start) << '\n' << std::flush;
  }
  octavo_engine_free(c_engine);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
