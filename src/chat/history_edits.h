#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "octavo/chat.h"

namespace octavo::chat {

// One way to rewrite a history into a form that more chat templates take.
struct HistoryEdit {
  std::string_view name;                          // For the log.
  bool (*apply)(std::vector<Message>& messages);  // Returns whether it changed anything.
};

// The mildest edit comes first, and each may rely on those before it.
std::span<const HistoryEdit> history_edits();

// The number of system messages that the history starts with.
std::size_t leading_system_messages(std::span<const Message> messages);

// For each message, whether it is a tool result that does not follow its call.
std::vector<bool> find_orphaned_results(std::span<const Message> messages);

bool has_broken_arguments(const ToolCall& call);

}  // namespace octavo::chat
