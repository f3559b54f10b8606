#pragma once

#include <filesystem>
#include <vector>

#include "octavo/chat.h"

// A saved chat: {"format": "octavo-chat", "version": 1, "messages": [{"role": ..., "content": ...}]}
namespace octavo::cli {

void save_conversation(const std::filesystem::path& path, const std::vector<Message>& messages);

std::vector<Message> load_conversation(const std::filesystem::path& path);

}  // namespace octavo::cli
