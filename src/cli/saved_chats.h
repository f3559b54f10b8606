#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "octavo/conversation.h"

namespace octavo::cli {

// Saves and loads one conversation, as FILE and its KV as FILE.kv. It remembers which files hold this
// conversation, so that it replaces no other.
class SavedChats {
 public:
  enum class OtherChat { keep, replace };  // What to do if the file holds messages that would be lost.
  void save(const std::string& file, Conversation& conversation, OtherChat other);

  void load(const std::string& file, Conversation& conversation);

  void begin_another_conversation() { own_files_.clear(); }

 private:
  // What each file held when this conversation last saved or loaded it, by its canonical path.
  std::map<std::filesystem::path, std::vector<Message>> own_files_;
};

}  // namespace octavo::cli
