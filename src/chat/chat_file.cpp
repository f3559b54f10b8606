#include "chat/chat_file.h"

#include <algorithm>

#include "base/base64.h"
#include "base/fail.h"
#include "base/os/atomic_file.h"
#include "formats/fields.h"
#include "formats/picture/picture_file.h"

namespace octavo::chat {
namespace {

constexpr const char* kChatFormat = "octavo-chat";

constexpr std::array kOptionalTexts{
    std::pair("reasoning", &Message::reasoning), std::pair("tool_call_id", &Message::tool_call_id),
    std::pair("name", &Message::name), std::pair("template_fields", &Message::template_fields)};

formats::OrderedJson message_json(const Message& message) {
  formats::OrderedJson json{{"role", message.role}, {"content", message.content}};
  for (const auto& [key, field] : kOptionalTexts) {
    if (!(message.*field).empty()) json[key] = message.*field;
  }
  for (const ToolCall& call : message.tool_calls)
    json["tool_calls"].push_back({{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
  if (!message.markers.empty()) json["markers"] = message.markers;
  return json;
}

std::string required_text(const formats::Fields& fields, std::string_view key) {
  if (!fields.has(key)) fields.refuse(key, "a string");
  return fields.string(key).value_or("");
}

std::vector<std::string> list_of_texts(const formats::Fields& fields, std::string_view key) {
  const formats::Json& list = fields[key];
  if (list.is_null()) return {};
  if (!list.is_array() ||
      !std::all_of(list.begin(), list.end(), [](const auto& item) { return item.is_string(); }))
    fields.refuse(key, "a list of strings");
  return list.get<std::vector<std::string>>();
}

Message read_message(const formats::Fields& fields) {
  Message message{required_text(fields, "role"), required_text(fields, "content")};
  for (const auto& [key, field] : kOptionalTexts) message.*field = fields.string(key).value_or("");
  for (const formats::Fields& call : fields.objects("tool_calls")) {
    message.tool_calls.push_back(
        {required_text(call, "id"), required_text(call, "name"), required_text(call, "arguments")});
  }
  message.markers = list_of_texts(fields, "markers");
  return message;
}

}  // namespace

void write_chat_file(const std::filesystem::path& path, const Chat& chat) try {
  formats::OrderedJson json{
      {"format", kChatFormat}, {"version", 1}, {"messages", formats::OrderedJson::array()}};
  for (const Message& message : chat.messages) {
    json["messages"].push_back(message_json(message));
    if (json["messages"].back().size() > 2) json["version"] = 2;
  }
  if (!chat.tools.empty()) json["tools"] = chat.tools;
  if (!chat.template_variables.empty()) json["template_variables"] = chat.template_variables;
  for (const Picture& picture : chat.shown_pictures())
    json["pictures"].push_back(base::to_base64(std::as_bytes(std::span(picture.impl().file))));
  if (json.size() > 3) json["version"] = 2;
  const std::string text = json.dump(2) + "\n";
  base::AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit(base::AtomicFile::Durability::power);
} catch (const formats::Json::type_error&) {
  fail(ErrorKind::invalid_input, "the chat holds a text that is not UTF-8; convert it to UTF-8");
}

Chat read_chat_file(const std::filesystem::path& path) {
  const formats::Json json = formats::read_json_file(path);
  const formats::Fields fields(json, path.string());
  if (fields["format"] != kChatFormat) fail(ErrorKind::bad_file, "{} is not a saved chat", path.string());
  if (fields.integer("version") != 1 && fields.integer("version") != 2)
    fields.refuse("version", "1 or 2; update Octavo to read a later one");
  if (!fields.has("messages")) fields.refuse("messages", "a list");
  Chat chat{.tools = list_of_texts(fields, "tools"),
            .template_variables = fields.string("template_variables").value_or("")};
  for (const formats::Fields& message : fields.objects("messages"))
    chat.messages.push_back(read_message(message));
  for (const std::string& text : list_of_texts(fields, "pictures")) {
    std::optional<std::string> file = base::from_base64(text);
    if (!file) fail(ErrorKind::bad_file, "{} has a picture that is not base64; it is damaged", path.string());
    chat.add_picture(Picture::from_bytes(std::move(*file)));
  }
  return chat;
}

}  // namespace octavo::chat
