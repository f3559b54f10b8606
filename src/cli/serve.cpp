#include <cstdlib>
#include <filesystem>

#include "cli/commands.h"
#include "cli/console.h"
#include "server/server.h"

namespace octavo::cli {
namespace {

// The model's name for clients. A local model's parent folders are left out, since they are private.
std::string served_name(const std::string& model) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(model, error).lexically_normal();
  if (!exists(path, error)) return model;
  return (path.has_filename() ? path : path.parent_path()).filename();
}

}  // namespace

void serve(const Arguments& arguments) {
  server::Settings settings = arguments.server;
  settings.log = note;
  if (settings.model_name.empty()) settings.model_name = served_name(arguments.model);
  if (const char* key = std::getenv("OCTAVO_API_KEY"); key != nullptr && settings.api_key.empty())
    settings.api_key = key;
  server::serve(settings, [&] { return load_engine(arguments); });
}

}  // namespace octavo::cli
