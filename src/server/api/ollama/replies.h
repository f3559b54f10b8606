#pragma once

#include "server/api/task.h"

// The replies of Ollama's /api/chat and /api/generate.
namespace octavo::server::api {

enum class Reply { chat, text, text_with_context };

std::shared_ptr<Writer> make_ollama_writer(Body& body, const Model& model, const Task& task, Reply reply);

// The reply to a request that only loads or unloads a model.
Json loading_reply(Body& body, const std::string& served_name, Reply reply, const char* reason);

// Ollama's clients expect the model's name as they wrote it.
std::string name_to_echo(Body& body, const std::string& served_name);

std::string rfc3339(std::chrono::system_clock::time_point time);

inline std::int64_t nanoseconds(double ms) { return static_cast<std::int64_t>(ms * 1e6); }

}  // namespace octavo::server::api
