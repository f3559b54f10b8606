#include "cli/saved_chats.h"

#include <algorithm>
#include <fstream>

#include "base/fail.h"
#include "chat/chat_file.h"
#include "cli/console.h"

namespace octavo::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKvSuffix = ".kv";
constexpr std::string_view kSequenceMagic = "octavo-slots";

bool starts_with_messages(const std::vector<Message>& messages, const std::vector<Message>& start) {
  const auto same = [](const Message& a, const Message& b) {
    return a.role == b.role && a.content == b.content;
  };
  return std::ranges::mismatch(messages, start, same).in2 == start.end();
}

// Nothing if the file is missing or empty.
std::optional<std::vector<Message>> chat_in(const std::string& file) {
  if (std::error_code absent; fs::file_size(file, absent) == 0 || absent) return std::nullopt;
  try {
    return chat::read_chat_file(file).messages;
  } catch (const Error&) {
    fail(ErrorKind::io, "{} exists and is not a saved chat; choose another name", file);
  }
}

bool is_saved_sequence(const std::string& file) {
  if (std::error_code error; !fs::is_regular_file(file, error)) return false;
  std::string start(kSequenceMagic.size(), '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kSequenceMagic;
}

fs::path canonical_name(const std::string& file) {
  std::error_code error;
  return fs::canonical(file, error);
}

}  // namespace

void SavedChats::save(const std::string& file, Conversation& conversation, OtherChat other) {
  const std::vector<Message>& messages = conversation.chat().messages;
  const std::optional<std::vector<Message>> stored = chat_in(file);
  if (stored && other == OtherChat::keep && !starts_with_messages(messages, *stored)) {
    // After /undo or /retry the conversation may replace its own file, unless something else has changed
    // that.
    const auto own = own_files_.find(canonical_name(file));
    if (own == own_files_.end() || !starts_with_messages(own->second, *stored)) {
      fail(ErrorKind::io,
           "{} holds another chat, of {} messages; choose another name, or replace it with /save!", file,
           stored->size());
    }
  }
  conversation.save(file);
  own_files_[canonical_name(file)] = messages;

  // The user did not name FILE.kv, so it is replaced only as the cache of the chat that was in FILE.
  const std::string kv_file = file + std::string(kKvSuffix);
  std::error_code error;
  const bool may_replace_kv = (stored || other == OtherChat::replace) && is_saved_sequence(kv_file);
  if (may_replace_kv || !fs::exists(fs::symlink_status(kv_file, error))) {
    if (conversation.chat().shown_pictures().empty()) conversation.save_kv(kv_file);
  } else {
    note(fmt::format("{} is another file and is left alone, so /load will compute the conversation again.",
                     kv_file));
  }
  note(fmt::format("Saved {} messages to {}.", messages.size(), file));
}

void SavedChats::load(const std::string& file, Conversation& conversation) {
  conversation.load(file);
  const std::vector<Message>& messages = conversation.chat().messages;
  own_files_ = {{canonical_name(file), messages}};
  try {
    conversation.load_kv(file + std::string(kKvSuffix));
  } catch (const Error& error) {
    note(fmt::format("The conversation will be computed again: {}", error.what()));
  }
  note(fmt::format("Loaded {} messages from {}.", messages.size(), file));
}

}  // namespace octavo::cli
