#include "cli/conversation_file.h"

#include "base/fail.h"
#include "base/os/atomic_file.h"
#include "formats/fields.h"

namespace octavo::cli {
namespace {

constexpr const char* kChatFormat = "octavo-chat";
constexpr int kChatVersion = 1;

}  // namespace

void save_conversation(const std::filesystem::path& path, const std::vector<Message>& messages) {
  formats::OrderedJson json{
      {"format", kChatFormat}, {"version", kChatVersion}, {"messages", formats::OrderedJson::array()}};
  for (const Message& message : messages)
    json["messages"].push_back({{"role", message.role}, {"content", message.content}});
  const std::string text = json.dump(2) + "\n";
  base::AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit(base::AtomicFile::Durability::power);
}

std::vector<Message> load_conversation(const std::filesystem::path& path) {
  const formats::Json json = formats::read_json_file(path);
  const formats::Fields fields(json, path.string());
  if (fields["format"] != kChatFormat)
    fail(ErrorKind::bad_file, "{} is not a chat that /save wrote", path.string());
  if (fields.integer("version") != kChatVersion)
    fields.refuse("version", "1; update Octavo to read a later one");
  if (!fields.has("messages")) fields.refuse("messages", "a list");
  std::vector<Message> messages;
  for (const formats::Fields& message : fields.objects("messages")) {
    const auto text = [&](std::string_view key) {
      if (!message.has(key)) message.refuse(key, "a string");
      return message.string(key).value_or("");
    };
    messages.push_back({text("role"), text("content")});
  }
  return messages;
}

}  // namespace octavo::cli
