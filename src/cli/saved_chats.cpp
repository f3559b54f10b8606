#include "cli/saved_chats.h"

#include <algorithm>
#include <fstream>

#include "base/fail.h"
#include "cli/console.h"
#include "cli/conversation_file.h"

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
    return load_conversation(file);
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

void SavedChats::save(const std::string& file, const std::vector<Message>& messages, OtherChat other) {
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
  save_conversation(file, messages);
  own_files_[canonical_name(file)] = messages;

  // The user did not name FILE.kv, so it is replaced only as the cache of the chat that was in FILE.
  const std::string kv_file = file + std::string(kKvSuffix);
  std::error_code error;
  const bool may_replace_kv = (stored || other == OtherChat::replace) && is_saved_sequence(kv_file);
  if (may_replace_kv || !fs::exists(fs::symlink_status(kv_file, error))) {
    save_kv(kv_file, messages);
  } else {
    note(fmt::format("{} is another file and is left alone, so /load will compute the conversation again.",
                     kv_file));
  }
  note(fmt::format("Saved {} messages to {}.", messages.size(), file));
}

void SavedChats::save_kv(const std::string& file, const std::vector<Message>& messages) {
  std::vector<Token> tokens;
  if (!messages.empty())
    tokens = engine_.tokenizer().encode_chat({.messages = messages, .add_generation_prompt = false});
  tokens.resize(std::min<std::size_t>(tokens.size(), engine_.context()));
  Sequence sequence = engine_.sequence();
  sequence.append(tokens);
  sequence.save(file);
}

std::vector<Message> SavedChats::load(const std::string& file) {
  std::vector<Message> messages = load_conversation(file);
  own_files_ = {{canonical_name(file), messages}};
  try {
    engine_.sequence().load(file +
                            std::string(kKvSuffix));  // Its pages outlive the sequence, as a cached prefix.
  } catch (const Error& error) {
    note(fmt::format("The conversation will be computed again: {}", error.what()));
  }
  note(fmt::format("Loaded {} messages from {}.", messages.size(), file));
  return messages;
}

}  // namespace octavo::cli
