#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace octavo::training {

// An endless series of prompts. It cycles through a file's prompts, or else fills the {placeholders} of the
// built-in patterns with random words.
class Prompts {
 public:
  struct Prompt {
    std::string text;
    bool held_out;  // Used to evaluate the EAGLE-3 head, and never to train it.
  };

  explicit Prompts(const std::optional<std::filesystem::path>& file);

  // Returns prompt number `index`. A pattern's {passage} is taken from `passages`, if there are any.
  Prompt at(int index, std::span<const std::string> passages) const;

  // The prompts of the user's file. Empty if the built-in patterns are used.
  const std::vector<std::string>& from_file() const { return texts_; }

 private:
  std::vector<std::string> texts_, patterns_;
  std::map<std::string, std::vector<std::string>> words_;  // The candidates for each placeholder.
};

}  // namespace octavo::training
