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
  const engine::Settings settings(options);
  impl_ = std::make_shared<Impl>(hub::locate_model(model, hub::Need::tokenizer, options.on_download),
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

std::string Tokenizer::decode(std::span<const Token> tokens) const { return impl_->tokenizer.decode(tokens); }

}  // namespace octavo
