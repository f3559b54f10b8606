#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace octavo::server {

// Why a request gets no answer, as its client is told.
struct Refusal : std::runtime_error {
  Refusal(int status, const std::string& message, std::string parameter = {}, std::string code = {})
      : std::runtime_error(message), status(status), parameter(std::move(parameter)), code(std::move(code)) {}

  int status;
  std::string parameter;  // the field at fault
  std::string code;
};

}  // namespace octavo::server
