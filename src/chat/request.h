#pragma once

#include <optional>

#include "chat/history_repair.h"
#include "octavo/conversation.h"
#include "text/reply/traits.h"

// Turns a chat into a prompt, and says how its answer is to be constrained and read. Every front end's chats
// pass through here.
namespace octavo::chat {

// A model's chat template, and how it writes thinking and tool calls. Threads may share it.
struct Format {
  explicit Format(Tokenizer tokenizer, const std::string& tool_format = {});  // As in ConversationOptions.

  Tokenizer tokenizer;
  reply::TemplateTraits traits;
};

// Throws unless the model writes, and has a chat template.
void check_can_chat(Engine& engine);

// A request that cannot be served, with the name of the field that is the cause.
struct BadField : Error {
  BadField(const char* field, const std::string& message)
      : Error(Kind::invalid_input, message), field(field) {}

  const char* field;
};

struct Request {
  // The calls of the chat's tools are read only after `read_tools`.
  static Request of(Chat chat);
  void read_tools();

  // It refuses to turn on a thinking that the template lacks.
  void set_thinking(const Format& format, std::optional<bool> is_enabled);
  std::optional<bool> is_thinking_enabled() const;

  // Rewrites the history if the template would refuse it or lose a part of it.
  HistoryRepair repair_history(const Format& format);

  // The second gives nothing if there are more than `limit` tokens.
  std::vector<Token> encode(const Format& format) const;
  std::optional<std::vector<Token>> encode_within(const Format& format, std::size_t limit) const;

  // Sets the options' constraint, markers and pictures, and returns how to parse the answer to `prompt`.
  reply::Syntax prepare_answer(const Format& format, std::span<const Token> prompt,
                               GenerateOptions& options) const;

  // The prompt's leading tokens that come from `system` and the tools alone.
  int count_shared_tokens(const Format& format, std::vector<Message> system, const HistoryRepair& repair,
                          std::span<const Token> prompt) const;

  Chat chat;  // Its template's variables are in `variables`.
  formats::OrderedJson variables = formats::OrderedJson::object();
  std::vector<reply::Tool> tools;
  std::vector<std::string> allowed_tools;  // If empty, every tool is allowed.
  ToolChoice tool_choice = ToolChoice::automatic;
  bool parallel_calls = true;
  std::optional<formats::OrderedJson> schema;  // The JSON schema that the text after any thinking must match.

 private:
  Chat for_template(const Format& format) const;
  Request with_only(std::vector<Message> messages) const;
  std::vector<Token> with_thinking_closed(const Format& format, std::vector<Token> prompt) const;
  void constrain(const Format& format, const reply::Syntax& syntax, GenerateOptions& options) const;
};

// A request that is ready for the engine.
struct Prompt {
  std::vector<Token> tokens;
  GenerateOptions options;
  reply::Syntax syntax;
};

Prompt prepare(const Format& format, Request request, GenerateOptions options);

// What a Conversation asks for.
Request make_request(const Format& format, Chat chat, const ReplyOptions& options);

}  // namespace octavo::chat
