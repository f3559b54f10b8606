#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "octavo/engine.h"

namespace octavo::cli {

// Saves and loads one conversation, as FILE and its KV as FILE.kv. It remembers which files hold this
// conversation, so that it replaces no other.
class SavedChats {
 public:
  explicit SavedChats(Engine& engine) : engine_(engine) {}

  enum class OtherChat { keep, replace };  // What to do if the file holds messages that would be lost.
  void save(const std::string& file, const std::vector<Message>& messages, OtherChat other);

  std::vector<Message> load(const std::string& file);

  void begin_another_conversation() { own_files_.clear(); }

 private:
  void save_kv(const std::string& file, const std::vector<Message>& messages);

  Engine& engine_;
  // What each file held when this conversation last saved or loaded it, by its canonical path.
  std::map<std::filesystem::path, std::vector<Message>> own_files_;
};

}  // namespace octavo::cli
