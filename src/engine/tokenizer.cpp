#include <algorithm>

#include "engine/load/load_progress.h"
#include "engine/load/loaded_tokenizer.h"
#include "engine/load/settings.h"
#include "formats/hub/locate.h"

namespace octavo {
namespace {

std::optional<std::vector<Token>> within(std::vector<Token> tokens, std::size_t limit) {
  if (tokens.size() > limit) return std::nullopt;
  return tokens;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& model, const Options& options) {
  const engine::LoadProgress progress(options);
  const engine::Settings settings(options);
  impl_ =
      std::make_shared<Impl>(hub::locate_model(model, hub::Need::tokenizer, progress.options().on_download),
                             settings, engine::Presets(model));
}

Tokenizer::Tokenizer(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

std::vector<Token> Tokenizer::encode(std::string_view text) const { return impl_->tokenizer.encode(text); }

std::vector<Token> Tokenizer::encode_text(std::string_view text) const {
  return impl_->tokenizer.encode(text, std::array{text::ByteRange{0, text.size()}});
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text) const {
  return impl_->tokenizer.encode_prompt(text);
}

std::vector<Token> Tokenizer::encode_chat(const Chat& chat) const {
  return impl_->chat_template.encode(impl_->presets.open(chat), impl_->tokenizer);
}

std::optional<std::vector<Token>> Tokenizer::encode_within(std::string_view text, std::size_t limit) const {
  if (impl_->tokenizer.is_far_over(text, limit)) return std::nullopt;
  return within(encode(text), limit);
}

std::optional<std::vector<Token>> Tokenizer::encode_prompt_within(std::string_view text,
                                                                  std::size_t limit) const {
  if (impl_->tokenizer.is_far_over(text, limit)) return std::nullopt;
  return within(encode_prompt(text), limit);
}

std::optional<std::vector<Token>> Tokenizer::encode_chat_within(const Chat& chat, std::size_t limit) const {
  return impl_->chat_template.encode_within(impl_->presets.open(chat), impl_->tokenizer, limit);
}

bool Tokenizer::is_special(Token token) const { return impl_->tokenizer.is_special(token); }

std::string Tokenizer::render_chat(const Chat& chat) const {
  return impl_->chat_template.render(impl_->presets.open(chat));
}

bool Tokenizer::has_chat_template() const { return impl_->chat_template.exists(); }

std::string_view Tokenizer::chat_template() const { return impl_->chat_template.source(); }

std::string_view Tokenizer::bytes(Token token) const { return impl_->tokenizer.bytes(token); }

std::string Tokenizer::decode(std::span<const Token> tokens, bool skip_special_tokens) const {
  std::vector<Token> shown(tokens.begin(), tokens.end());
  if (skip_special_tokens) std::erase_if(shown, [&](Token token) { return is_special(token); });
  return impl_->tokenizer.decode(shown);
}

int Tokenizer::size() const { return impl_->tokenizer.size(); }

std::vector<std::string> Tokenizer::vocabulary() const { return impl_->tokenizer.names(); }

std::map<std::string, Token> Tokenizer::special_tokens() const {
  const std::vector<std::string> names = vocabulary();
  std::map<std::string, Token> ids;
  for (const auto& [variable, name] : impl_->chat_template.token_names()) {
    if (const auto found = std::ranges::find(names, name); found != names.end() && !name.empty())
      ids[variable.substr(0, variable.rfind("_token"))] = static_cast<Token>(found - names.begin());
  }
  return ids;
}

}  // namespace octavo
