#pragma once

#include "octavo/chat.h"
#include "server/api/field.h"

// Reads the content of messages, in the forms of all three APIs.
namespace octavo::server::api {

// What becomes of content that the model cannot read, such as a recording. In the newest user message it is
// what the user asks about, so it is refused. Elsewhere the client cannot take it back, and a refusal would
// end the conversation for good.
enum class Unreadable { refuse, replace };

// The index of the user message that is to be answered. It is past the end if the list ends with tool
// results.
std::size_t newest_user_message(std::span<const Field> messages);

class ContentReader {
 public:
  ContentReader(Body& body, Unreadable unreadable) : body_(body), unreadable_(unreadable) {}

  // Reads a string, or a list of parts, which are joined.
  std::string text(const Field& content) const;

  // As text(), but leaves out what a client changes with every request, since that would defeat the cache.
  std::string instructions(const Field& content) const;

  // Adds the content to `message`, which is then added to `messages`. Thinking and tool calls go into their
  // own fields, and each tool result becomes a message before it.
  void add_message(Message message, const Field& content, std::vector<Message>& messages) const;

  // The markers of Ollama's `images`, which come before a message's text.
  std::string images(const Field& list) const;

  // The placeholders for the other pictures and files that some clients put beside a message's content.
  std::string attachments(const Field& message, bool reads_images = false) const;

  // A tool's result. Any JSON is taken, and nothing in it is refused.
  std::string result(const Field& content) const;

  // A past call's arguments as JSON text, which need not be valid.
  std::string arguments(const Field& field) const;

  // `type` is the API's name for what is left out, and `field` is named if it is refused.
  std::string placeholder(const Field& field, std::string_view type) const;

 private:
  std::string picture(const Field& data) const;
  std::string part_text(const Field& part) const;
  std::string document_text(const Field& document) const;
  std::string without_billing_header(std::string text) const;

  Body& body_;
  Unreadable unreadable_;
};

}  // namespace octavo::server::api
