#pragma once

#include "server/api/task.h"

namespace octavo::server::api {

// The writer of /v1/responses. `task` must have its seed, its caller and its tools.
std::shared_ptr<Writer> make_response_writer(Body& body, const Model& model, const Task& task);

}  // namespace octavo::server::api
