#include "text/chat/chat_template.h"

#include <algorithm>
#include <array>
#include <variant>

#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/exact_json.h"
#include "text/chat/content_parts.h"
#include "text/chat/template_source.h"
#include "text/jinja/printing.h"
#include "text/jinja/template.h"
#include "text/tokenizer/sampled_length.h"

namespace octavo::text {
namespace {

using jinja::Entries;
using jinja::Items;
using jinja::Value;

Value caller_text(const std::string& text) { return jinja::to_text(text, jinja::kFromCaller); }

Value parse_object(const std::string& text, std::string_view what) {
  try {
    const formats::OrderedJson json = formats::parse_exact_json(text, what);
    if (!json.is_object()) fail(ErrorKind::invalid_input, "{} must be a JSON object", what);
    return jinja::from_json(json);
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid_input, error.what());
  }
}

Value arguments_value(const ToolCall& call) {
  try {
    return parse_object(call.arguments.empty() ? "{}" : call.arguments, "a tool call's arguments");
  } catch (const Error&) {
    return caller_text(call.arguments);
  }
}

Value text_value(std::string_view content, const Message& message) {
  jinja::Text text = jinja::to_text(content, jinja::kFromCaller);
  for (const std::string& marker : message.markers) {
    const jinja::Text own = jinja::to_text(marker);
    if (!own.empty())
      text = jinja::replace(text, own, own);  // Comparisons ignore the mark, so this removes it.
  }
  return text;
}

// A message with a picture is a list of parts.
Value content_value(const Message& message, const PictureFinder& pictures, bool needs_parts) {
  const std::vector<ContentPart> parts = pictures.split(message.content);
  const auto is_picture = [](const ContentPart& part) { return part.picture != nullptr; };
  if (!needs_parts && std::ranges::none_of(parts, is_picture)) return text_value(message.content, message);
  Items items;
  for (const ContentPart& part : parts.empty() ? std::vector<ContentPart>(1) : parts) {
    items.emplace_back(is_picture(part)
                           ? Entries{{"type", "image"}}
                           : Entries{{"type", "text"}, {"text", text_value(part.text, message)}});
  }
  return items;
}

Value tool_call_value(const ToolCall& call) {
  Entries entries;
  if (!call.id.empty()) entries.emplace_back("id", caller_text(call.id));
  entries.emplace_back("type", "function");
  entries.emplace_back("function",
                       Entries{{"name", caller_text(call.name)}, {"arguments", arguments_value(call)}});
  return entries;
}

Value message_value(const Message& message, Value content) {
  // A known role counts as the template's own text, because some templates build a special token from it, as
  // '<|' + role + '|>'.
  constexpr std::array<std::string_view, 5> kRoles{"system", "developer", "user", "assistant", "tool"};
  const bool known_role = std::ranges::count(kRoles, message.role) > 0;
  Entries entries{{"role", known_role ? Value(message.role.c_str()) : caller_text(message.role)},
                  {"content", std::move(content)}};
  for (const char* name : {"thinking", "reasoning_content"}) {  // transformers passes it under both names.
    if (!message.reasoning.empty()) entries.emplace_back(name, caller_text(message.reasoning));
  }
  Items calls;
  for (const ToolCall& call : message.tool_calls) calls.push_back(tool_call_value(call));
  if (!calls.empty()) entries.emplace_back("tool_calls", std::move(calls));
  if (!message.tool_call_id.empty()) entries.emplace_back("tool_call_id", caller_text(message.tool_call_id));
  if (!message.name.empty()) entries.emplace_back("name", caller_text(message.name));
  if (message.template_fields.empty()) return entries;
  const Value fields = parse_object(message.template_fields, "template_fields");
  for (const auto& [name, value] : fields.entries()) jinja::assign(entries, name, value);
  std::erase_if(entries, [](const auto& entry) { return entry.second.is(Value::Type::none); });
  return entries;
}

Entries chat_variables(const Chat& chat, Entries variables, bool needs_parts) {
  if (chat.messages.empty()) fail(ErrorKind::invalid_input, "the chat has no messages; add at least one");
  Items messages, tools;
  const PictureFinder pictures(chat);
  for (const Message& message : chat.messages)
    messages.push_back(message_value(message, content_value(message, pictures, needs_parts)));
  for (const std::string& tool : chat.tools) tools.push_back(parse_object(tool, "a tool"));
  variables.emplace_back("documents", nullptr);
  if (!chat.template_variables.empty()) {
    const Value extra = parse_object(chat.template_variables, "template_variables");
    for (const auto& [name, value] : extra.entries()) jinja::assign(variables, name, value);
  }
  const Entries reserved{{"messages", std::move(messages)},
                         {"tools", tools.empty() ? Value(nullptr) : Value(tools)},
                         {"add_generation_prompt", chat.add_generation_prompt}};
  for (const auto& entry : reserved) {
    if (jinja::find(variables, entry.first) != nullptr) {
      fail(ErrorKind::invalid_input, "template_variables may not set {}; the chat has a field for it",
           jinja::to_utf8(entry.first.text()));
    }
    variables.push_back(entry);
  }
  return variables;
}

std::vector<Token> encode_rendering(jinja::TextView rendering, const Tokenizer& tokenizer) {
  std::string text;
  std::vector<ByteRange> literal;
  for (const char32_t letter : rendering) {
    const std::size_t begin = text.size();
    base::append_utf8(text, jinja::unmarked(letter));
    if ((letter & jinja::kFromCaller) == 0) continue;
    if (literal.empty() || literal.back().end != begin) literal.push_back({begin, begin});
    literal.back().end = text.size();
  }
  return tokenizer.encode(text, literal);
}

}  // namespace

struct ChatTemplate::Parts {
  jinja::Text render(const Chat& chat) const {
    return chat.continue_final_message && !chat.messages.empty() ? render_continuation(chat)
                                                                 : render_complete(chat);
  }

  // Renders the chat only up to the end of its last message's content, so that the model continues that
  // message.
  jinja::Text render_continuation(Chat chat) const {
    // Noncharacters, which Unicode reserves for internal use.
    constexpr const char* kEndMarker = "\uFDD0\uFDD1";
    // The space after the marker shows whether the template trims a message.
    chat.messages.back().content.append(kEndMarker).append(" ");
    chat.add_generation_prompt = false;
    jinja::Text text = render_complete(chat);
    const jinja::Text marker = jinja::to_text(kEndMarker);
    const std::size_t end = text.rfind(marker);
    if (end == text.npos)
      fail(ErrorKind::invalid_input, "the chat template drops the last message, so it cannot be continued");
    const bool trims = !jinja::TextView(text).substr(end + marker.size()).starts_with(U' ');
    text.resize(end);
    while (trims && !text.empty() && (text.back() & jinja::kFromCaller) != 0 && jinja::is_space(text.back()))
      text.pop_back();
    return text;
  }

  jinja::Text render_complete(const Chat& chat) const {
    auto found = templates.find(chat.tools.empty() ? "default" : "tool_use");
    if (found == templates.end()) found = templates.find("default");
    if (found == templates.end()) {
      fail(ErrorKind::invalid_input,
           "the model has no chat template; send plain text (--raw), or give one as chat_template_file");
    }
    if (const auto* error = std::get_if<Error>(&found->second)) throw Error(*error);
    return std::get<jinja::Template>(found->second).render(chat_variables(chat, token_names, needs_parts));
  }

  // Some templates of models that see lose any content that is not a list of parts.
  bool shows_plain_content() const {
    const Chat chat{{Message{"user", "\uFDD0"}}};
    try {
      return jinja::to_utf8(render_complete(chat)).find(chat.messages[0].content) != std::string::npos;
    } catch (const Error&) {
      return false;
    }
  }

  // Replaces each placeholder that the template itself wrote with the tokens of its picture.
  jinja::Text render_with_pictures(const Chat& chat) const {
    if (chat.pictures.empty()) return render(chat);
    // These come first: for a model that cannot see, the template's own error would not name the cause.
    std::vector<std::pair<std::string, std::string>> spellings;
    for (const Picture& picture : chat.shown_pictures()) spellings.push_back(spell_picture(picture));
    const jinja::Text text = render(chat);
    jinja::Text result;
    std::size_t done = 0;
    for (const auto& [name, spelling] : spellings) {
      const jinja::Text placeholder = jinja::to_text(name);
      const auto found = std::search(text.begin() + std::ptrdiff_t(done), text.end(), placeholder.begin(),
                                     placeholder.end());
      if (found == text.end()) {
        fail(ErrorKind::invalid_input,
             "the chat template leaves a picture out; put it in a user's message, or give a template that "
             "writes {}",
             name);
      }
      const std::size_t at = found - text.begin();
      result.append(text, done, at - done).append(jinja::to_text(spelling));
      done = at + placeholder.size();
    }
    return result.append(text, done);
  }

  std::map<std::string, std::variant<jinja::Template, Error>> templates;
  Entries token_names;
  std::string source;  // Of the default template.
  bool needs_parts = false;
  SpellPicture spell_picture;
};

ChatTemplate::ChatTemplate(const formats::ModelSource& model, const std::filesystem::path& replacement,
                           SpellPicture spell_picture) {
  TemplateSource source = read_template_source(model);
  auto parts = std::make_shared<Parts>();
  for (const auto& [variable, name] : source.token_names) {
    parts->token_names.emplace_back(jinja::to_text(variable), jinja::to_text(name));
  }
  if (!replacement.empty()) {
    source.templates.clear();
    parts->source = base::read_text_file(replacement);
    parts->templates.emplace("default",
                             jinja::Template(parts->source, "the chat template " + replacement.string()));
  }
  for (const auto& [name, text] : source.templates) {
    if (name == "default") parts->source = text;
    try {
      parts->templates.emplace(name, jinja::Template(text, "the model's chat template"));
    } catch (const Error& error) {
      parts->templates.emplace(name, error);
    }
  }
  if (parts->source.find("image") != std::string::npos && !parts->shows_plain_content()) {
    parts->needs_parts = true;
    parts->needs_parts = parts->shows_plain_content();
  }
  parts->spell_picture = std::move(spell_picture);
  parts_ = std::move(parts);
  token_names_ = std::move(source.token_names);
}

bool ChatTemplate::exists() const { return parts_->templates.contains("default"); }

std::string_view ChatTemplate::source() const { return parts_->source; }

std::string ChatTemplate::render(const Chat& chat) const { return jinja::to_utf8(parts_->render(chat)); }

std::vector<Token> ChatTemplate::encode(const Chat& chat, const Tokenizer& tokenizer) const {
  return encode_rendering(parts_->render_with_pictures(chat), tokenizer);
}

std::optional<std::vector<Token>> ChatTemplate::encode_within(const Chat& chat, const Tokenizer& tokenizer,
                                                              std::size_t limit) const {
  // Every template shows the last message, so a huge one need not even be rendered.
  if (!chat.messages.empty() && tokenizer.is_far_over(chat.messages.back().content, limit))
    return std::nullopt;
  const jinja::Text text = parts_->render_with_pictures(chat);
  const auto exceeds = [&](std::size_t letters, std::size_t tokens) {
    return encode_rendering(jinja::TextView(text).substr(0, letters), tokenizer).size() > tokens;
  };
  if (sample_is_far_over(text.size(), limit, exceeds)) return std::nullopt;
  std::vector<Token> tokens = encode_rendering(text, tokenizer);
  return tokens.size() > limit ? std::nullopt : std::optional(std::move(tokens));
}

}  // namespace octavo::text
