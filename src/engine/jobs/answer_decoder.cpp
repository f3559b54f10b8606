#include "engine/jobs/answer_decoder.h"

#include <algorithm>
#include <utility>

#include "engine/jobs/answer_settings.h"

namespace octavo::engine {
namespace {

bool has_grammar(const GenerateOptions& options) { return !constraints_in(options).empty(); }

// The model's own stop strings act like its end tokens, except that they could cut a grammar's text short.
std::vector<std::string> all_stops(const GenerateOptions& options, const Vocabulary& vocabulary) {
  std::vector<std::string> stops = options.stop;
  if (!options.ignore_end_tokens && !has_grammar(options))
    stops.insert(stops.end(), vocabulary.default_stops.begin(), vocabulary.default_stops.end());
  return stops;
}

}  // namespace

AnswerDecoder::AnswerDecoder(const GenerateOptions& options, const Vocabulary& vocabulary,
                             std::span<const Token> prompt, std::size_t expected_bytes)
    : options_(options),
      vocabulary_(vocabulary),
      drops_first_space_(std::ranges::any_of(
          vocabulary.answer_openings,
          [&](const std::string& opening) { return vocabulary.ends_with(prompt, opening); })),
      text_(all_stops(options, vocabulary), expected_bytes,
            {options.thinking_start, options.thinking_end,
             vocabulary.ends_with(prompt, options.thinking_start)},
            options.keep_stop_string),
      has_grammar_(has_grammar(options)) {}

// A grammar has counted the token's name as part of its text, so leaving it out would break that text.
bool AnswerDecoder::is_shown(Token token) const {
  if (!vocabulary_.is_special(token) || has_grammar_) return true;
  const auto names_it = [name = vocabulary_.bytes(token)](const std::string& marker) {
    return marker.find(name) != marker.npos;
  };
  return std::ranges::any_of(options_.shown_markers, names_it) ||
         std::ranges::any_of(text_.stops(), names_it) || names_it(options_.thinking_start) ||
         names_it(options_.thinking_end);
}

bool AnswerDecoder::add(Token token) {
  if (!is_shown(token)) return false;
  std::string_view bytes = vocabulary_.bytes(token);
  if (std::exchange(drops_first_space_, false) && bytes.starts_with(' ')) bytes.remove_prefix(1);
  return text_.add(bytes);
}

}  // namespace octavo::engine
