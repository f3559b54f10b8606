#pragma once

#include "server/api/task.h"

// Writers for the responses of /v1/chat/completions and /v1/completions.
namespace octavo::server::api {

std::shared_ptr<Writer> make_chat_writer(Body& body, const Model& model, const Task& task);

// `echoes` holds each prompt's text, which is put before its answers, if the request sets `echo`. Otherwise
// it is empty.
std::shared_ptr<Writer> make_text_writer(Body& body, const Model& model, const Task& task,
                                         std::vector<std::string> echoes);

}  // namespace octavo::server::api
