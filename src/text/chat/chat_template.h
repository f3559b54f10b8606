#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "octavo/chat.h"
#include "text/tokenizer/tokenizer.h"

namespace octavo::text {

// Returns the text that a model's template writes for a picture, and the text of tokens that replaces it.
using SpellPicture = std::function<std::pair<std::string, std::string>(const Picture&)>;

// A model's Jinja chat template, with the token names that it refers to. Threads may share it.
class ChatTemplate {
 public:
  // Reads the template from a model's folder or GGUF file, or from the file `replacement` if that is not
  // empty. If the model's own template is missing or faulty, the error comes only when it is used.
  ChatTemplate(const formats::ModelSource& model, const std::filesystem::path& replacement,
               SpellPicture spell_picture = {});

  bool exists() const;
  std::string_view source() const;
  const std::map<std::string, std::string>& token_names() const {
    return token_names_;
  }  // As in TemplateSource.

  std::string render(const Chat& chat) const;

  // Tokenises render(chat). The name of a special token stays plain text where it came from `chat`.
  std::vector<Token> encode(const Chat& chat, const Tokenizer& tokenizer) const;

  // As encode, but empty if there are more than `limit` tokens. It then tokenises only a sample.
  std::optional<std::vector<Token>> encode_within(const Chat& chat, const Tokenizer& tokenizer,
                                                  std::size_t limit) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
  std::map<std::string, std::string> token_names_;
};

}  // namespace octavo::text
