// Lets the Python tests call the public API. It reads {"model", "options", "calls": [...]} and prints one
// result for each call, or {"error": message} in its place.

#include <iostream>
#include <nlohmann/json.hpp>

#include "octavo/engine.h"

namespace {

using Json = nlohmann::json;
using Tokens = std::vector<octavo::Token>;

octavo::Chat to_chat(const Json& json) {
  octavo::Chat chat{{},
                    json.value("tools", std::vector<std::string>()),
                    json.value("variables", ""),
                    json.value("prompt", true)};
  for (const Json& message : json["messages"]) {
    std::vector<octavo::ToolCall> calls;
    for (const Json& call : message.value("tool_calls", Json())) {
      calls.push_back({call["id"], call["function"]["name"], call["function"]["arguments"]});
    }
    chat.messages.push_back({message["role"], message["content"], message.value("reasoning_content", ""),
                             calls, message.value("tool_call_id", ""), message.value("name", "")});
  }
  return chat;
}

// Every position's logits, and the features of the layers asked for.
Json run(octavo::Engine& engine, const Json& call) {
  const Tokens tokens = call["run"];
  octavo::Sequence sequence = engine.sequence();
  Json result{{"features", sequence.append(tokens, call.value("layers", std::vector<int>()))}};
  for (const int position : call["positions"]) {
    octavo::Sequence shorter = sequence.fork();
    shorter.rewind(position + 1);
    const std::span<const float> logits = shorter.logits();
    result["logits"].push_back(std::vector(logits.begin(), logits.end()));
  }
  if (const int count = call.value("greedy", 0); count > 0) {
    result["greedy"] =
        sequence.generate({.sampling = {.temperature = 0}, .max_tokens = count, .ignore_end_tokens = true})
            .tokens;
  }
  return result;
}

Json text_call(const octavo::Tokenizer& tokenizer, const Json& call) {
  if (call.contains("encode")) return tokenizer.encode(call["encode"].get<std::string>());
  if (call.contains("encode_prompt"))
    return tokenizer.encode_prompt(call["encode_prompt"].get<std::string>());
  if (call.contains("decode")) return tokenizer.decode(call["decode"].get<Tokens>());
  if (call.contains("encode_chat")) return tokenizer.encode_chat(to_chat(call["encode_chat"]));
  return tokenizer.render_chat(to_chat(call.at("render")));
}

}  // namespace

int main() try {
  const Json request = Json::parse(std::cin);
  const std::string model = request["model"];
  octavo::Options options;
  request["options"].get_to(options.values);
  std::optional<octavo::Engine> engine;
  std::optional<octavo::Tokenizer> tokenizer;
  Json results = Json::array();
  for (const Json& call : request["calls"]) {
    try {
      if (call.contains("template")) {
        tokenizer.reset();
        options.values["chat_template_file"] = call["template"];
      }
      if (call.contains("run") && !engine) engine.emplace(model, options);
      if (!call.contains("run") && !tokenizer) tokenizer.emplace(model, options);
      results.push_back(call.contains("run") ? run(*engine, call) : text_call(*tokenizer, call));
    } catch (const octavo::Error& error) {
      results.push_back({{"error", error.what()}});
    }
  }
  std::cout << results;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
