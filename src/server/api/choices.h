#pragma once

#include "server/api/task.h"

// The answers of /v1/chat/completions and /v1/completions.
namespace octavo::server::api {

std::shared_ptr<Writer> make_chat_writer(Body& body, const Model& model, bool has_logprobs, int samples);

// `echoes` is empty, or has for each prompt the text that its answers start with.
std::shared_ptr<Writer> make_text_writer(Body& body, const Model& model, bool has_logprobs,
                                         std::vector<std::string> echoes, int samples);

}  // namespace octavo::server::api
