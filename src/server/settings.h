#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/generation.h"
#include "octavo/options.h"
#include "text/reply/thinking_request.h"

namespace octavo::server {

struct NamedModel {
  std::string name;    // For clients.
  std::string source;  // For the Engine.
  std::vector<std::string> aliases;
};

// docs/server.md describes each setting.
struct Settings {
  std::size_t max_body_bytes() const { return static_cast<std::size_t>(max_body_mb) << 20U; }
  bool has_several_models() const { return models.size() != 1 || all_models || allow_pull; }

  std::string hosts = "127.0.0.1";  // Separated by commas.
  int port = 8080;
  std::vector<std::string> api_keys;
  std::vector<std::string> api_key_files;  // The command adds their keys to `api_keys`.
  std::vector<std::string> allowed_origins, allowed_hosts;
  bool has_page = true;

  std::vector<NamedModel> models;
  std::vector<std::string> tags;  // Shown with every model.
  bool all_models = false, allow_pull = false;
  Options options;                      // Every model is loaded with these.
  std::optional<std::uint64_t> memory;  // For all loaded models together.
  double unload_after_seconds = -1;     // A negative time is never.

  // These apply where a request is silent.
  GenerateOptions defaults;
  std::optional<std::string> system;
  reply::ThinkingRequest thinking;
  bool is_verbose = false;

  std::string tool_format;  // If empty, the format is inferred from the chat template.
  int parallel = 32;
  int max_queue = 128;
  int max_connections = 512;
  int max_body_mb = 16;
  double client_timeout_seconds = 60;
  double keep_alive_seconds = 5;
  double progress_seconds = 5;  // The least time between two lines of the log about one request.
  std::function<void(std::string_view)> log;  // Takes one line. Any thread may call it.
};

}  // namespace octavo::server
