#pragma once

#include "server/api/task.h"

// The answers of /v1/chat/completions and /v1/completions.
namespace octavo::server::api {

std::shared_ptr<Writer> make_chat_writer(Body& body, const Model& model, const Task& task);

// `echoes` is empty, or has for each prompt the text that its answers start with.
std::shared_ptr<Writer> make_text_writer(Body& body, const Model& model, const Task& task,
                                         std::vector<std::string> echoes);

}  // namespace octavo::server::api
