// A chat in which the model calls a tool, and then answers from its result.

#include <octavo/conversation.h>

#include <iostream>

int main(int argc, char** argv) try {
  octavo::Conversation chat(octavo::Engine(argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM3-3B"));
  chat.add_tool(R"({"type": "function", "function": {
    "name": "get_weather", "description": "Gives the weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}}})");

  octavo::ReplyOptions options{.generate = {.sampling = {.temperature = 0}, .max_tokens = 200},
                               .thinking = false};
  options.on_event = [](const octavo::ChatEvent& event) {
    if (event.call != nullptr) std::cout << "[" << event.call->name << " " << event.call->arguments << "]\n";
    std::cout << event.text << std::flush;
  };

  const octavo::Reply reply = chat.send("What is the weather in Oslo?", options);
  for (const octavo::ToolCall& call : reply.message.tool_calls)
    chat.add_tool_result(call.id, R"({"sky": "snow", "celsius": -4})");
  if (!reply.message.tool_calls.empty()) chat.reply(options);
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
