#include "engine/load/model_vocabulary.h"

#include <algorithm>

#include "base/fail.h"

namespace octavo::engine {
namespace {

// What the chat template writes between a question or a tool's result and the answer to it.
std::vector<std::string> find_answer_openings(const text::ChatTemplate& chat_template) {
  const std::string last_words = "probedtext";
  const Message call{.role = "assistant", .tool_calls = {{"call00001", "probed_tool", "{}"}}};
  const Message result{.role = "tool", .content = last_words, .tool_call_id = "call00001"};
  std::vector<std::string> openings;
  for (const Chat& chat :
       {Chat{{Message{"user", last_words}}}, Chat{{Message{"user", "Hi"}, call, result}}}) {
    try {
      const std::string text = chat_template.render(chat);
      if (const std::size_t at = text.rfind(last_words); at != text.npos)
        openings.push_back(text.substr(at + last_words.size()));
    } catch (const Error&) {
      continue;  // The model has no template, or none that takes tools.
    }
  }
  return openings;
}

}  // namespace

Vocabulary read_vocabulary(const model::Model& model, const std::shared_ptr<const Tokenizer::Impl>& text) {
  Vocabulary vocabulary{.size = model.spec.vocabulary_size,
                        .bytes = [text](Token token) { return text->tokenizer.bytes(token); },
                        .end_tokens = model.defaults.end_tokens,
                        .is_special = [text](Token token) { return text->tokenizer.is_special(token); },
                        .default_stops = model.defaults.stop_strings,
                        .default_max_tokens = model.defaults.max_new_tokens,
                        .encode = [text](std::string_view marker) { return text->tokenizer.encode(marker); }};
  std::ranges::copy_if(model.defaults.barred_tokens, std::back_inserter(vocabulary.barred_tokens),
                       [&](Token token) { return token >= 0 && token < vocabulary.size; });
  std::vector<Token>& ends = vocabulary.end_tokens;
  std::ranges::copy(text->tokenizer.end_tokens(), std::back_inserter(ends));
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  try {
    vocabulary.default_sampling = sampling::resolve(model.defaults.sampling);
  } catch (const Error& error) {
    fail(ErrorKind::bad_file, "in the model's generation settings, {}", error.what());
  }
  if (text->tokenizer.adds_space()) vocabulary.answer_openings = find_answer_openings(text->chat_template);
  return vocabulary;
}

}  // namespace octavo::engine
