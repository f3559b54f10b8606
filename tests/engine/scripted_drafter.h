#pragma once

#include "engine/rig.h"

namespace octavo::testing {

// Knows the text. At each depth it offers a wrong token, and then the one `shift` away from the right one.
class ScriptedDrafter final : public draft::Drafter {
 public:
  ScriptedDrafter(std::vector<Token> text, int shift) : text_(std::move(text)), shift_(shift) {}

  int propose(std::span<const Token> tokens, draft::TokenTree& tree, const std::stop_token&) override {
    int tip = -1;
    for (std::size_t at = tokens.size(); at < text_.size() && (tip < 0 || tree.wants_children(tip)); ++at) {
      tree.add(tip, (text_[at] + 7) % kVocabulary, 0.9F);
      tip = tree.add(tip, (text_[at] + shift_) % kVocabulary, 0.9F);
    }
    return 0;
  }

 private:
  std::vector<Token> text_;
  int shift_;
};

inline MakeDrafter scripted(std::vector<Token> prompt, const std::vector<Token>& answer, int shift = 0) {
  prompt.insert(prompt.end(), answer.begin(), answer.end());
  return [prompt, shift](const engine::DraftContext&) {
    return std::make_unique<ScriptedDrafter>(prompt, shift);
  };
}

inline Options tree_of(const std::string& tokens, Options options = {}) {
  options.values.insert({{"draft", "ngram"}, {"draft_tokens", tokens}});
  return options;
}

}  // namespace octavo::testing
