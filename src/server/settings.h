#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace octavo::server {

// docs/server.md describes each setting.
struct Settings {
  std::size_t max_body_bytes() const { return static_cast<std::size_t>(max_body_mb) << 20U; }

  std::string host = "127.0.0.1";
  int port = 8080;
  std::vector<std::string> api_keys;
  std::vector<std::string> api_key_files;  // The command adds their keys to `api_keys`.
  std::vector<std::string> allowed_origins, allowed_hosts;
  std::string model_name;
  std::string tool_format;  // If empty, the format is inferred from the chat template.
  int parallel = 32;
  int max_queue = 128;
  int max_connections = 512;
  int max_body_mb = 16;
  double client_timeout_seconds = 60;
  double keep_alive_seconds = 5;
  std::function<void(std::string_view)> log;  // Takes one line. Any thread may call it.
};

}  // namespace octavo::server
