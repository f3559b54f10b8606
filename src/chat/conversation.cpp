#include "octavo/conversation.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "chat/chat_file.h"
#include "chat/reply_reader.h"
#include "chat/request.h"

namespace octavo {
namespace {

constexpr int kContextPerAnswer = 8;  // An answer without a limit is expected to take this share.

int count_turns(const Chat& chat) {
  return static_cast<int>(std::ranges::count(chat.messages, "user", &Message::role));
}

// The end of the messages, if there is no such turn.
std::vector<Message>::iterator start_of_turn(Chat& chat, int turn) {
  return std::ranges::find_if(chat.messages,
                              [&](const Message& message) { return message.role == "user" && turn-- == 0; });
}

Chat without_oldest(Chat chat, int turns) {
  chat.messages.erase(start_of_turn(chat, 0), start_of_turn(chat, turns));
  return chat;
}

std::vector<Token> prompt_of(const chat::Format& format, Chat chat, const ReplyOptions& options) {
  chat::Request request = chat::make_request(format, std::move(chat), options);
  request.repair_history(format);
  return request.encode(format);
}

}  // namespace

Conversation::Conversation(Engine engine, Chat start, const ConversationOptions& options)
    : engine_(std::move(engine)),
      format_(std::make_shared<chat::Format>(engine_.tokenizer(), options.tool_format)),
      overflow_(options.overflow),
      chat_(std::move(start)) {
  chat::check_can_chat(engine_);
}

Chat Conversation::with_messages(std::vector<Message> messages) const {
  if (!chat_.add_generation_prompt || chat_.continue_final_message) {
    fail(ErrorKind::invalid_argument,
         "a Conversation always opens a new reply; leave add_generation_prompt and continue_final_message as "
         "they are");
  }
  Chat chat = chat_;
  std::ranges::move(messages, std::back_inserter(chat.messages));
  if (chat.messages.empty()) fail(ErrorKind::invalid_input, "there is no message to reply to; send one");
  return chat;
}

Conversation::Room Conversation::measure(std::vector<Message> messages, const ReplyOptions& options) const {
  return measure_chat(with_messages(std::move(messages)), options);
}

Conversation::Room Conversation::measure_chat(const Chat& chat, const ReplyOptions& options) const {
  const auto tokens_without = [&](int turns) {
    return static_cast<int>(prompt_of(*format_, without_oldest(chat, turns), options).size());
  };
  const int context = engine_.context();
  const int for_answer =
      std::min(options.generate.max_tokens.value_or(context / kContextPerAnswer), context / 2);
  Room room{tokens_without(0), engine_.longest_prompt()};
  if (room.tokens <= room.limit && room.tokens + for_answer <= context) return room;

  // After a drop, the KV of all that is kept must be computed again. Freeing half the room makes that rare.
  int least = 0, most = std::max(count_turns(chat) - 1, 0);
  while (least < most) {
    const int middle = (least + most) / 2;
    if (tokens_without(middle) > (room.limit + 1) / 2) {
      least = middle + 1;
    } else {
      most = middle;
    }
  }
  if (tokens_without(least) <= room.limit) room.turns_to_drop = least;  // Otherwise dropping cannot help.
  return room;
}

void Conversation::add_tool(std::string json) {
  chat::Request request{.chat = {.tools = chat_.tools}};
  request.chat.tools.push_back(std::move(json));
  request.read_tools();
  chat_.tools = std::move(request.chat.tools);
}

Reply Conversation::send(std::string text, const ReplyOptions& options) {
  return send_messages({{"user", std::move(text)}}, options);
}

Reply Conversation::send_messages(std::vector<Message> messages, const ReplyOptions& options) {
  if (!options.generate.pictures.empty())
    fail(ErrorKind::invalid_argument, "a Conversation finds its pictures itself; use Chat::add_picture");
  Chat next = with_messages(std::move(messages));
  const int dropped = overflow_ == Overflow::drop_oldest ? measure_chat(next, options).turns_to_drop : 0;
  next = without_oldest(std::move(next), dropped);

  chat::Prompt prompt =
      chat::prepare(*format_, chat::make_request(*format_, next, options), options.generate);
  chat::ReplyReader reader(prompt.syntax, options.on_event, next.messages, options.parallel_calls);
  prompt.options.on_piece = [&](const Piece& piece) {
    if (options.generate.on_piece) options.generate.on_piece(piece);
    reader.push(piece.text);
  };
  Reply reply = reader.finish(engine_.generate(prompt.tokens, prompt.options));
  if (reply.generation.tokens.empty()) return reply;
  reply.dropped_turns = dropped;
  next.messages.push_back(reply.message);
  if (dropped > 0) next.pictures = next.shown_pictures();
  chat_ = std::move(next);
  return reply;
}

void Conversation::add_tool_result(const std::string& call_id, std::string content) {
  const auto is_no_result = [](const Message& message) { return message.role != "tool"; };
  const auto caller = std::find_if(chat_.messages.rbegin(), chat_.messages.rend(), is_no_result);
  if (caller != chat_.messages.rend()) {
    for (const ToolCall& call : caller->tool_calls) {
      if (call.id != call_id) continue;
      return chat_.messages.push_back(
          {.role = "tool", .content = std::move(content), .tool_call_id = call.id, .name = call.name});
    }
  }
  fail(ErrorKind::invalid_argument,
       "the latest reply has no call with the id '{}'; give that of one of its calls",
       base::printable(call_id));
}

int Conversation::turns() const { return count_turns(chat_); }

void Conversation::rewind(int turns) {
  if (turns < 0 || turns > this->turns())
    fail(ErrorKind::invalid_argument, "cannot rewind to {} turns: the chat has {}", turns, this->turns());
  chat_.messages.erase(start_of_turn(chat_, turns), chat_.messages.end());
}

void Conversation::save(const std::filesystem::path& path) const {
  chat::Request::of(chat_).read_tools();  // Or the file could not be loaded.
  chat::write_chat_file(path, chat_);
}

void Conversation::load(const std::filesystem::path& path) {
  Chat loaded = chat::read_chat_file(path);
  try {
    chat::Request::of(loaded).read_tools();
  } catch (const Error& error) {
    fail(ErrorKind::bad_file, "in {}, {}", path.string(), error.what());
  }
  chat_ = std::move(loaded);
}

void Conversation::save_kv(const std::filesystem::path& path) {
  if (!chat_.shown_pictures().empty())
    fail(ErrorKind::invalid_input,
         "the KV of a chat with pictures cannot be saved; use the option disk_cache");
  Chat history = chat_;
  history.add_generation_prompt = false;
  std::vector<Token> tokens;
  if (!history.messages.empty()) tokens = prompt_of(*format_, std::move(history), {});
  tokens.resize(std::min<std::size_t>(tokens.size(), engine_.context()));
  Sequence sequence = engine_.sequence();
  sequence.append(tokens);
  sequence.save(path);
}

// The pages outlive the sequence, as a cached prefix.
void Conversation::load_kv(const std::filesystem::path& path) { engine_.sequence().load(path); }

}  // namespace octavo
