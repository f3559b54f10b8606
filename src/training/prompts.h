#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace octavo::training {

// An endless series of prompts: a file's, round and round, or else the shipped patterns with their gaps
// filled.
class Prompts {
 public:
  struct Prompt {
    std::string text;
    bool held_out;  // it measures the head, which never learns from it
  };

  explicit Prompts(const std::optional<std::filesystem::path>& file);

  // Patterns that ask about a text take it from `passages`.
  Prompt at(int index, std::span<const std::string> passages) const;

  // Empty for the shipped ones.
  const std::vector<std::string>& from_file() const { return texts_; }

 private:
  std::vector<std::string> texts_, patterns_;
  std::map<std::string, std::vector<std::string>> words_;  // by gap
};

}  // namespace octavo::training
