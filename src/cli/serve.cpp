#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/text_file.h"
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

// Reads a key from each line that is not blank. A source without any is an error, because an unset variable
// in a script would otherwise leave the server open.
void add_keys(const std::string& text, std::string_view source, std::vector<std::string>& keys) {
  const std::size_t known = keys.size();
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    // HTTP strips blanks from a header, so they are no part of a key.
    if (!base::is_all_blank(line)) keys.push_back(base::trimmed(line));
  }
  if (keys.size() == known)
    fail(ErrorKind::invalid_argument, "{} is empty; give a key, or leave it out to let anyone in", source);
}

std::vector<std::string> read_api_keys(const server::Settings& settings) {
  std::vector<std::string> keys;
  for (const std::string& key : settings.api_keys) add_keys(key, "--api-key", keys);
  for (const std::string& file : settings.api_key_files)
    add_keys(file.empty() ? "" : base::read_text_file(file), "--api-key-file " + base::printable(file), keys);
  if (const char* text = std::getenv("OCTAVO_API_KEY"); text != nullptr && keys.empty())
    add_keys(text, "the variable OCTAVO_API_KEY", keys);
  return keys;
}

}  // namespace

void serve(const Arguments& arguments) {
  server::Settings settings = arguments.server;
  settings.log = note;
  if (settings.model_name.empty()) settings.model_name = served_name(arguments.model);
  settings.api_keys = read_api_keys(settings);
  server::serve(settings, [&] { return load_engine(arguments); });
}

}  // namespace octavo::cli
