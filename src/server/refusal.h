#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace octavo::server {

inline constexpr int kClientDisconnected = 499;  // The status that nginx logs when a client leaves early.

// An error response: an HTTP status, and the message that the client gets.
struct Refusal : std::runtime_error {
  Refusal(int status, const std::string& message, std::string parameter = {}, std::string code = {})
      : std::runtime_error(message), status(status), parameter(std::move(parameter)), code(std::move(code)) {}

  int status;
  std::string parameter;  // The request's field that caused the error.
  std::string code;
};

}  // namespace octavo::server
