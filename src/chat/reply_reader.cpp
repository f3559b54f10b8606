#include "chat/reply_reader.h"

#include <fmt/core.h>

#include <utility>

#include "formats/json_object.h"

namespace octavo::chat {

ReplyReader::ReplyReader(reply::Syntax syntax, std::function<void(const ChatEvent&)> on_event,
                         std::span<const Message> history, bool parallel_calls)
    : syntax_(std::move(syntax)), on_event_(std::move(on_event)), parallel_calls_(parallel_calls) {
  for (const Message& message : history) {
    for (const ToolCall& call : message.tool_calls) used_ids_.insert(call.id);
  }
}

void ReplyReader::push(std::string_view text) {
  pushed_bytes_ += text.size();
  take(parser_.push(text));
}

Reply ReplyReader::finish(Generation answer) {
  push(std::string_view(answer.text).substr(pushed_bytes_));
  take(parser_.finish());
  close_call();
  reply_.generation = std::move(answer);
  return std::move(reply_);
}

void ReplyReader::take(std::vector<reply::Part> parts) {
  using Kind = reply::Part::Kind;
  for (reply::Part& part : parts) {
    if (part.kind == Kind::arguments && open_call_) {
      open_call_->arguments += part.text;
      continue;
    }
    close_call();
    if (part.kind == Kind::call) {
      open_call_ = std::move(part.call);
      continue;
    }
    const bool is_thinking = part.kind == Kind::reasoning;
    (is_thinking ? reply_.message.reasoning : reply_.message.content) += part.text;
    if (on_event_) on_event_({is_thinking ? ChatEvent::Kind::thinking : ChatEvent::Kind::text, part.text});
  }
}

void ReplyReader::close_call() {
  std::optional<ToolCall> call = std::exchange(open_call_, std::nullopt);
  std::vector<ToolCall>& calls = reply_.message.tool_calls;
  if (!call || (!parallel_calls_ && !calls.empty())) return;
  if (!formats::parse_json_object(call->arguments))
    return reply_.unfinished_calls.push_back(std::move(*call));
  std::size_t number = used_ids_.size();
  do {
    call->id = fmt::format("call_{}", ++number);
  } while (!used_ids_.insert(call->id).second);
  calls.push_back(std::move(*call));
  if (on_event_) on_event_({.kind = ChatEvent::Kind::tool_call, .call = &calls.back()});
}

}  // namespace octavo::chat
