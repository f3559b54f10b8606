#pragma once

#include <filesystem>

#include "octavo/chat.h"

// A saved chat: {"format": "octavo-chat", "version": 1, "messages": [{"role": ..., "content": ...}]}. Version
// 2 adds the other fields of Chat and Message, under their own names, with pictures in base64. A chat that
// has none of those is written as version 1.
namespace octavo::chat {

void write_chat_file(const std::filesystem::path& path, const Chat& chat);

Chat read_chat_file(const std::filesystem::path& path);

}  // namespace octavo::chat
