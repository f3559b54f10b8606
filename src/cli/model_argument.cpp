#include "cli/model_argument.h"

#include <algorithm>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "cli/commands.h"
#include "formats/hub/locate.h"

namespace octavo::cli {
namespace {

bool has_digit(std::string_view text) { return text.find_first_of("0123456789") != text.npos; }

// As in qwen3:4b. A time of day, or a word before a colon, is not one.
bool is_like_an_ollama_name(std::string_view word) {
  const std::size_t colon = word.find(':');
  if (colon == word.npos || word.front() < 'a' || word.front() > 'z') return false;
  const std::string_view tag = word.substr(colon + 1);
  return !tag.empty() && (has_digit(word) || tag == "latest") &&
         word.find_first_of(":?!,/", colon + 1) == word.npos;
}

// A word such as TCP/IP has the form of a hub name too. It counts as one only if a prompt follows it.
bool names_a_model(const std::string& word, bool has_prompt) {
  const bool is_gguf = base::ascii_lower(word).ends_with(".gguf");
  std::error_code error;
  if (word.empty()) return false;
  if (std::filesystem::exists(word, error))
    return has_prompt || is_gguf ||
           std::filesystem::exists(std::filesystem::path(word) / "config.json", error);
  if (std::ranges::any_of(word, base::is_blank) || word.starts_with('$') || word.starts_with('~'))
    return false;
  if (const std::optional<hub::Name> name = hub::parse_name(word))
    return has_prompt || name->names_the_hub || has_digit(word) || word.find('-') != word.npos ||
           !hub::cached_copies(*name, hub::Need::weights).empty();
  return is_gguf || word.starts_with("./") || (has_prompt && base::has_separator(word)) ||
         is_like_an_ollama_name(word) || hub::with_organisation(word) != word || hub::find_in_ollama(word);
}

}  // namespace

void choose_model(Arguments& arguments, std::vector<std::string> words, bool words_are_text) {
  std::vector<std::string>& models = arguments.models;
  if (arguments.command == run) {
    if (!words.empty() && models.empty() && !words_are_text &&
        names_a_model(words.front(), words.size() > 1)) {
      models.push_back(words.front());
      words.erase(words.begin());
    }
    if (words.size() > 1) {
      fail(ErrorKind::invalid_argument,
           "'{}' is one argument too many; put quotes around a text of several words",
           base::printable(words[1]));
    }
    if (!words.empty()) arguments.text = words.front();
  } else {
    models.insert(models.end(), words.begin(), words.end());
  }
  if (models.size() > 1 && arguments.command != serve)
    fail(ErrorKind::invalid_argument, "'{}' is a second model, but only serve takes several",
         base::printable(models[1]));
  const std::string preferred = base::variable(kDefaultModelVariable);
  arguments.model = !models.empty() ? models.front() : !preferred.empty() ? preferred : kDefaultModel;
}

}  // namespace octavo::cli
