#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/engine.h"

namespace octavo {

namespace chat {
struct Format;
}

// A part of a reply, as it is written. Its views last until the callback returns.
struct ChatEvent {
  enum class Kind { text, thinking, tool_call };

  Kind kind = Kind::text;
  std::string_view text;           // More of the text or of the thinking, without the model's markers.
  const ToolCall* call = nullptr;  // A whole call. Its arguments are a JSON object.
};

struct ReplyOptions {
  // Its `json_schema` applies to the text after any thinking. Its `on_piece` gets what the model writes, with
  // the markers.
  GenerateOptions generate;
  std::optional<bool> thinking;  // If unset, the chat template decides.
  ToolChoice tool_choice = ToolChoice::automatic;
  bool parallel_calls = true;  // Otherwise the calls after the first are left out.
  std::function<void(const ChatEvent&)> on_event;
};

struct Reply {
  Message message;  // As the history now holds it.
  Generation generation;
  int dropped_turns = 0;                   // The oldest turns that were dropped to make room.
  std::vector<ToolCall> unfinished_calls;  // Their arguments are no JSON object, so the history lacks them.
};

// What happens when the history no longer fits in the context.
enum class Overflow {
  refuse,       // With Error::Kind::context_exceeded.
  drop_oldest,  // The leading system messages stay.
};

struct ConversationOptions {
  Overflow overflow = Overflow::refuse;
  // "hermes", "qwen-xml" or "llama3", for a chat template that does not show how its model writes a call.
  std::string tool_format;
};

// A chat with a model. A turn is a user's message, and all that follows it up to the user's next. The
// engine's cache holds the history's KV, so a reply computes only what is new.
//
// One thread may use it at a time, and its own callbacks must not use it. A call that throws changes nothing.
// It keeps its model loaded.
class Conversation {
 public:
  explicit Conversation(Engine engine, Chat start = {}, const ConversationOptions& options = {});

  // The history, the tools, the pictures and the template's variables. They may be changed between replies.
  Chat& chat() { return chat_; }
  const Chat& chat() const { return chat_; }

  void add_tool(std::string json);  // It adds to `chat().tools`, and checks the tool at once.

  // Each adds its messages and the model's reply to the history. If it is cancelled before the reply's first
  // token, it adds nothing.
  Reply send(std::string text, const ReplyOptions& options = {});
  Reply send_messages(std::vector<Message> messages, const ReplyOptions& options = {});

  // Add the result of each of a reply's calls, and then call `reply`.
  void add_tool_result(const std::string& call_id, std::string content);
  Reply reply(const ReplyOptions& options = {}) { return send_messages({}, options); }

  struct Room {
    int tokens = 0;         // Of the prompt, if nothing is dropped.
    int limit = 0;          // The most that a prompt may have.
    int turns_to_drop = 0;  // What Overflow::drop_oldest would do.
  };
  // Measures the prompt of `send_messages`, so that a user can be asked before turns are dropped.
  Room measure(std::vector<Message> messages, const ReplyOptions& options = {}) const;

  int turns() const;
  void rewind(int turns);  // Keeps the first `turns` turns.
  Conversation fork() const { return *this; }

  // These write and read all of `chat()`, as JSON.
  void save(const std::filesystem::path& path) const;
  void load(const std::filesystem::path& path);

  // These write the history's KV, and read it into the cache, so that a loaded chat is not computed again.
  void save_kv(const std::filesystem::path& path);
  void load_kv(const std::filesystem::path& path);

 private:
  Chat with_messages(std::vector<Message> messages) const;
  Room measure_chat(const Chat& chat, const ReplyOptions& options) const;

  Engine engine_;
  std::shared_ptr<const chat::Format> format_;
  Overflow overflow_;
  Chat chat_;
};

}  // namespace octavo
