#pragma once

#include <set>

#include "octavo/conversation.h"
#include "text/reply/parser.h"

namespace octavo::chat {

// Reads what a model writes as events, and in the end as a message.
class ReplyReader {
 public:
  // The calls get ids that `history` lacks. They depend on nothing else, since a template may show them.
  ReplyReader(reply::Syntax syntax, std::function<void(const ChatEvent&)> on_event,
              std::span<const Message> history = {}, bool parallel_calls = true);
  ReplyReader(const ReplyReader&) = delete;
  ReplyReader& operator=(const ReplyReader&) = delete;

  void push(std::string_view text);

  // It also reads the part of the answer's text that was not pushed.
  Reply finish(Generation answer);

 private:
  void take(std::vector<reply::Part> parts);
  void close_call();

  reply::Syntax syntax_;
  reply::Parser parser_{syntax_};
  std::function<void(const ChatEvent&)> on_event_;
  bool parallel_calls_;
  std::set<std::string> used_ids_;
  std::size_t pushed_bytes_ = 0;
  std::optional<ToolCall> open_call_;
  Reply reply_{.message = {"assistant"}};
};

}  // namespace octavo::chat
