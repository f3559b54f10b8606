// damage_probe MODEL FILE ROUNDS [DRAFT] damages FILE, a part of MODEL or DRAFT, in that many seeded ways,
// and uses the model each time. Each round may succeed or throw an Error, and the probe prints how many
// threw. Any other exception makes it fail.

#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

#include "octavo/engine.h"

namespace {

// Most headers are at the front, and a zip file's is at its end.
// In a text file, a changed digit or a copied piece gets past more checks than a random byte.
std::string damaged(std::string bytes, std::mt19937& random) {
  const auto place = [&] {
    const std::size_t at = random() % std::min<std::size_t>(bytes.size(), random() % 2 == 0 ? 1200 : 9000);
    return bytes.starts_with("PK") && random() % 2 == 0 ? bytes.size() - 1 - at : at;
  };
  const std::size_t at = place();
  const std::size_t digit = std::min(bytes.find_first_of("0123456789", at), bytes.size() - 1);
  switch (random() % 6) {
    case 0:
      return bytes.substr(0, random() % 2 == 0 ? at : random() % bytes.size());
    case 1:
      return bytes.replace(at, 1, 1, static_cast<char>(random()));
    case 2:
      return bytes.replace(at, 4, 4, random() % 2 == 0 ? '\xff' : '\0');
    case 3:
      return bytes.replace(digit, 1,
                           std::array{"0", "9", "-1", "99999999999", "1e300", "null", "[]"}[random() % 7]);
    case 4:
      return bytes.erase(at, 1 + random() % 12);
    default:
      return bytes.insert(at, bytes.substr(place(), 1 + random() % 20));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::ostringstream original;
  original << std::ifstream(words.at(1), std::ios::binary).rdbuf();
  int refused = 0;
  for (int round = 0; round < std::stoi(words.at(2)); ++round) {
    std::mt19937 random(round);
    std::ofstream(words[1], std::ios::binary) << damaged(original.str(), random);
    try {
      octavo::Engine engine(words[0], {{"threads", "1"},
                                       {"cache_memory", "1M"},
                                       {"context", "1024"},
                                       {"draft", words.size() > 3 ? words[3] : "ngram"}});
      const octavo::Chat chat{{{"system", "Be brief."}, {"user", "Héllo 12"}},
                              {R"({"function": {"name": "f"}})"}};
      engine.generate(engine.tokenizer().encode_chat(chat), {.max_tokens = 4});
    } catch (const octavo::Error&) {
      ++refused;
    }
  }
  std::cout << refused;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
