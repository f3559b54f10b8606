#include "chat/history_edits.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <utility>

#include "formats/json_object.h"

namespace octavo::chat {
namespace {

using Messages = std::vector<Message>;

void add_paragraph(std::string& text, const std::string& more) {
  if (!text.empty() && !more.empty()) text += "\n\n";
  text += more;
}

// Joins each message to the one before it if they have one role, and `may_join` allows it for the later one's
// index.
bool join_neighbours(Messages& messages, const auto& may_join) {
  Messages joined;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    Message& message = messages[index];
    if (joined.empty() || joined.back().role != message.role || message.role == "tool" || !may_join(index)) {
      joined.push_back(std::move(message));
      continue;
    }
    add_paragraph(joined.back().content, message.content);
    add_paragraph(joined.back().reasoning, message.reasoning);
    std::ranges::move(message.tool_calls, std::back_inserter(joined.back().tool_calls));
  }
  const bool has_changed = joined.size() < messages.size();
  messages = std::move(joined);
  return has_changed;
}

// Gives the chosen messages to the user, as part of a neighbouring user message if there is one.
bool fold_into_user(Messages& messages, const auto& is_chosen) {
  std::vector<bool> folded(messages.size());
  for (std::size_t index = 0; index < messages.size(); ++index) {
    if (!is_chosen(index)) continue;
    folded[index] = true;
    Message& message = messages[index];
    if (message.role == "tool") message.content.insert(0, "[A tool's result]\n");
    message = Message{"user", std::move(message.content)};
  }
  join_neighbours(messages, [&](std::size_t index) { return folded[index] || folded[index - 1]; });
  return std::find(folded.begin(), folded.end(), true) != folded.end();
}

bool wrap_broken_arguments(Messages& messages) {
  bool has_changed = false;
  for (Message& message : messages) {
    for (ToolCall& call : message.tool_calls) {
      if (!has_broken_arguments(call)) continue;
      call.arguments = formats::Json{{"invalid_arguments", call.arguments}}.dump();
      has_changed = true;
    }
  }
  return has_changed;
}

// The last message stays, because the answer may continue it.
bool drop_empty_answers(Messages& messages) {
  if (messages.empty()) return false;
  const auto last = messages.end() - 1;
  const auto kept_end = std::remove_if(messages.begin(), last, [](const Message& message) {
    return message.role == "assistant" && message.content.empty() && message.tool_calls.empty();
  });
  const bool has_changed = kept_end != last;
  messages.erase(kept_end, last);
  return has_changed;
}

bool join_system_prompts(Messages& messages) {
  const std::size_t leading = leading_system_messages(messages);
  return join_neighbours(messages, [&](std::size_t index) { return index < leading; });
}

// It stays in its place, because moving it to the start would change the cached prefix.
bool fold_later_system(Messages& messages) {
  const std::size_t leading = leading_system_messages(messages);
  return fold_into_user(
      messages, [&](std::size_t index) { return index >= leading && messages[index].role == "system"; });
}

bool fold_orphaned_results(Messages& messages) {
  const std::vector<bool> orphans = find_orphaned_results(messages);
  return fold_into_user(messages, [&](std::size_t index) { return orphans[index]; });
}

bool join_turns(Messages& messages) {
  return join_neighbours(messages, [](std::size_t) { return true; });
}

// Inserts the messages that `between` returns for each pair of neighbours.
bool insert_between(Messages& messages, const auto& between) {
  Messages all;
  for (Message& message : messages) {
    if (!all.empty()) std::ranges::move(between(all.back(), message), std::back_inserter(all));
    all.push_back(std::move(message));
  }
  const bool has_changed = all.size() > messages.size();
  messages = std::move(all);
  return has_changed;
}

bool add_missing_results(Messages& messages) {
  return insert_between(messages, [](const Message& before, const Message& after) {
    Messages results;
    if (after.role == "tool") return results;
    for (const ToolCall& call : before.tool_calls)
      results.push_back({.role = "tool", .content = "[The call gave no result.]", .tool_call_id = call.id});
    return results;
  });
}

// A template that wants users and the assistant to alternate counts neither calls nor results.
bool add_answer_after_results(Messages& messages) {
  return insert_between(messages, [](const Message& before, const Message& after) {
    return before.role == "tool" && after.role == "user" ? Messages(1, Message{"assistant", "OK."})
                                                         : Messages();
  });
}

bool add_first_user_turn(Messages& messages) {
  const auto first = messages.begin() + static_cast<std::ptrdiff_t>(leading_system_messages(messages));
  if (first != messages.end() && first->role == "user") return false;
  messages.insert(first, Message{"user", "[The conversation starts here.]"});
  return true;
}

bool fold_system_prompt(Messages& messages) {
  const std::size_t leading = leading_system_messages(messages);
  return fold_into_user(messages, [&](std::size_t index) { return index < leading; });
}

bool drop_thinking(Messages& messages) {
  bool has_changed = false;
  for (Message& message : messages) has_changed |= !std::exchange(message.reasoning, {}).empty();
  return has_changed;
}

bool fold_results(Messages& messages) {
  return fold_into_user(messages, [&](std::size_t index) { return messages[index].role == "tool"; });
}

bool write_calls_as_text(Messages& messages) {
  bool has_changed = false;
  for (Message& message : messages) {
    for (const ToolCall& call : std::exchange(message.tool_calls, {})) {
      add_paragraph(message.content, fmt::format("[A call of the tool {}]\n{}", call.name, call.arguments));
      has_changed = true;
    }
  }
  return has_changed;
}

constexpr auto kEdits = std::to_array<HistoryEdit>({
    {"broken_arguments_wrapped", wrap_broken_arguments},
    {"empty_answer_left_out", drop_empty_answers},
    {"system_messages_joined", join_system_prompts},
    {"system_message_folded", fold_later_system},
    {"orphaned_result_folded", fold_orphaned_results},
    {"turns_joined", join_turns},
    {"missing_result_added", add_missing_results},
    {"answer_added_after_result", add_answer_after_results},
    {"first_user_turn_added", add_first_user_turn},
    {"system_prompt_folded", fold_system_prompt},
    {"thinking_left_out", drop_thinking},
    {"results_folded", fold_results},
    {"calls_written_as_text", write_calls_as_text},
});

}  // namespace

std::span<const HistoryEdit> history_edits() { return kEdits; }

std::size_t leading_system_messages(std::span<const Message> messages) {
  return std::ranges::find_if(messages, [](const Message& message) { return message.role != "system"; }) -
         messages.begin();
}

std::vector<bool> find_orphaned_results(std::span<const Message> messages) {
  std::vector<bool> orphans;
  std::set<std::string_view> open_calls;  // Their ids. An empty id matches any other.
  for (const Message& message : messages) {
    const std::string& id = message.tool_call_id;
    const bool has_call =
        id.empty() ? !open_calls.empty() : open_calls.contains(id) || open_calls.contains("");
    orphans.push_back(message.role == "tool" && !has_call);
    if (message.role != "tool") open_calls.clear();
    for (const ToolCall& call : message.tool_calls) open_calls.insert(call.id);
  }
  return orphans;
}

bool has_broken_arguments(const ToolCall& call) {
  return !call.arguments.empty() && !formats::parse_json_object(call.arguments);
}

}  // namespace octavo::chat
