#include "c/answer.h"
#include "c/request_reader.h"

using namespace octavo;
using namespace octavo::c;

struct octavo_chat {  // NOLINT(readability-identifier-naming)
  Conversation conversation;
};

namespace {

auto& conversation_of(auto* chat) { return required(chat, "chat").conversation; }

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

octavo_error* octavo_chat_new(octavo_engine* engine, const octavo_chat_options* options, octavo_chat** chat) {
  return returning(chat, "chat", [&] {
    const octavo_chat_options own = read_struct(options);
    const Chat start{.template_variables = text_or_empty(own.template_variables)};
    const ConversationOptions settings{own.drop_oldest_turns != 0 ? Overflow::drop_oldest : Overflow::refuse,
                                       text_or_empty(own.tool_format)};
    return new octavo_chat{Conversation(required(engine, "engine").engine, start, settings)};
  });
}

octavo_error* octavo_chat_fork(const octavo_chat* chat, octavo_chat** fork) {
  return returning(fork, "fork", [&] { return new octavo_chat{conversation_of(chat).fork()}; });
}

void octavo_chat_free(octavo_chat* chat) { delete chat; }

octavo_error* octavo_chat_add_message(octavo_chat* chat, const char* role, const char* content) {
  return guarded([&] {
    Message message{required_text(role, "role")};
    message.content = required_text(content, "content");
    conversation_of(chat).chat().messages.push_back(std::move(message));
  });
}

octavo_error* octavo_chat_add_tool(octavo_chat* chat, const char* json) {
  return guarded([&] { conversation_of(chat).add_tool(required_text(json, "json")); });
}

octavo_error* octavo_chat_add_tool_result(octavo_chat* chat, const char* call_id, const char* content) {
  return guarded([&] {
    conversation_of(chat).add_tool_result(required_text(call_id, "call_id"),
                                          required_text(content, "content"));
  });
}

octavo_error* octavo_chat_add_picture(octavo_chat* chat, const void* file, size_t size, char** marker) {
  return returning(marker, "marker", [&] {
    const std::span<const char> bytes = required_array(static_cast<const char*>(file), size, "file");
    return copy_for_caller<char>(
        conversation_of(chat).chat().add_picture(Picture::from_bytes({bytes.begin(), bytes.end()})));
  });
}

octavo_error* octavo_chat_send(octavo_chat* chat, const char* text, const octavo_request* request,
                               octavo_answer** reply) {
  return returning(reply, "reply", [&] {
    RequestReader reader(request);
    ReplyOptions options{.on_event = reader.take_on_event()};
    reader.read("thinking", options.thinking);
    reader.read("tool_choice", options.tool_choice);
    reader.read("parallel_calls", options.parallel_calls);
    options.generate = reader.generate_options(RequestReader::Events::none);
    Conversation& conversation = conversation_of(chat);
    return answer_of(text == nullptr ? conversation.reply(options) : conversation.send(text, options));
  });
}

size_t octavo_chat_message_count(const octavo_chat* chat) {
  return chat == nullptr ? 0 : chat->conversation.chat().messages.size();
}

octavo_error* octavo_chat_message(const octavo_chat* chat, size_t index, const char** role,
                                  const char** content) {
  return returning(content, "content", [&] {
    const std::vector<Message>& messages = conversation_of(chat).chat().messages;
    if (index >= messages.size())
      fail(ErrorKind::invalid_argument, "message {} is asked for, but the chat has {}", index,
           messages.size());
    required(role, "role") = messages[index].role.c_str();
    return messages[index].content.c_str();
  });
}

int32_t octavo_chat_turns(const octavo_chat* chat) {
  return chat == nullptr ? 0 : chat->conversation.turns();
}

octavo_error* octavo_chat_rewind(octavo_chat* chat, int32_t turns) {
  return guarded([&] { conversation_of(chat).rewind(turns); });
}

octavo_error* octavo_chat_save(octavo_chat* chat, const char* path, const char* kv_path) {
  return guarded([&] {
    conversation_of(chat).save(required_text(path, "path"));
    if (kv_path != nullptr) conversation_of(chat).save_kv(kv_path);
  });
}

octavo_error* octavo_chat_load(octavo_chat* chat, const char* path, const char* kv_path) {
  return guarded([&] {
    if (kv_path != nullptr) conversation_of(chat).load_kv(kv_path);
    conversation_of(chat).load(required_text(path, "path"));
  });
}
