#include "training/prompts.h"

#include <algorithm>
#include <random>
#include <set>
#include <sstream>

#include "base/blanks.h"
#include "base/digest.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/json.h"
#include "training/shipped_files.h"

namespace octavo::training {
namespace {

using formats::Json;

constexpr int kHeldOutEvery = 24;

std::string prompt_in(const Json& item, std::string_view place) {
  const Json& text = item.is_object() && item.contains("prompt") ? item["prompt"] : item;
  if (!text.is_string()) {
    fail(ErrorKind::invalid_input, R"({} is no prompt; write "a string" or {{"prompt": "a string"}})", place);
  }
  return text;
}

std::vector<std::string> read_prompts(const std::filesystem::path& file) {
  std::string text = base::read_text_file(file);
  const std::string extension = base::ascii_lower(file.extension().string());
  std::vector<std::string> prompts;
  if (extension == ".json") {
    const Json list = formats::parse_json(text, file.string());
    if (!list.is_array())
      fail(ErrorKind::invalid_input, "{} must hold a JSON list of prompts", file.string());
    for (const Json& item : list) {
      prompts.push_back(prompt_in(item, fmt::format("item {} of {}", prompts.size() + 1, file.string())));
    }
    return prompts;
  }
  if (text.find('\n') == text.npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string place = fmt::format("line {} of {}", ++number, file.string());
    if (base::is_all_blank(line)) continue;
    if (line.ends_with('\r')) line.pop_back();
    prompts.push_back(extension == ".jsonl" ? prompt_in(formats::parse_json(line, place), place) : line);
  }
  return prompts;
}

}  // namespace

Prompts::Prompts(const std::optional<std::filesystem::path>& file) {
  if (!file) {
    const Json shipped = formats::parse_json(shipped_files().at("prompts.json"), "the shipped prompts");
    shipped["patterns"].get_to(patterns_);
    shipped["words"].get_to(words_);
    return;
  }
  // Sorting by digest removes duplicates, which would leak held-out prompts into training. It also shuffles,
  // since the file may be ordered by topic and the time budget may end before the file does.
  std::set<std::pair<base::Digest, std::string>> shuffled;
  for (const std::string& text : read_prompts(*file)) {
    if (!base::is_all_blank(text)) shuffled.emplace(base::Hasher().add(text).digest(), text);
  }
  for (const auto& entry : shuffled) texts_.push_back(entry.second);
  if (texts_.size() < 2) {
    fail(ErrorKind::invalid_input, "{} has {} different prompts; give at least 2, and better some thousands",
         file->string(), texts_.size());
  }
}

Prompts::Prompt Prompts::at(int index, std::span<const std::string> passages) const {
  if (!texts_.empty()) {
    const std::size_t place = index % texts_.size();
    return {texts_[place], place % kHeldOutEvery == 0};
  }
  std::mt19937 random(index);
  const auto any_of = [&](const auto& list) { return list[random() % list.size()]; };
  std::string text = any_of(patterns_);
  for (std::size_t at = text.find('{'); at != text.npos; at = text.find('{', at)) {
    const std::size_t length = text.find('}', at) + 1 - at;
    const std::string placeholder = text.substr(at + 1, length - 2);
    const std::string replacement = placeholder == "digit"    ? std::to_string(2 + random() % 8)
                                    : placeholder == "number" ? std::to_string(10 + random() % 190)
                                    : placeholder == "passage" && !passages.empty()
                                        ? any_of(passages)
                                        : any_of(words_.at(placeholder));
    text.replace(at, length, replacement);
    at += replacement.size();
  }
  return {text, index % kHeldOutEvery == 0};
}

}  // namespace octavo::training
