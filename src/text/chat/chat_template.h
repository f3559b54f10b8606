#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "octavo/chat.h"
#include "text/tokenizer/tokenizer.h"

namespace octavo::text {

// A model's Jinja chat template, with the token names that it refers to. Threads may share it.
class ChatTemplate {
 public:
  // From a folder or a GGUF file; `replacement`, if not empty, is a file to use for the model's template.
  // That the model has no template, or a faulty one, is reported when it is used.
  ChatTemplate(const std::filesystem::path& model, const std::filesystem::path& replacement);

  bool exists() const;

  std::string render(const Chat& chat) const;

  // The tokens of render(chat), except that special tokens' names that came from `chat` stay text.
  std::vector<Token> encode(const Chat& chat, const Tokenizer& tokenizer) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace octavo::text
