#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/private_cache.h"
#include "server/server.h"

namespace octavo::cli {
namespace {

constexpr double kIdleSeconds = 300;  // As in Ollama.

// The model's name for clients. A local model's parent folders are left out, since they are private.
std::string served_name(const std::string& model) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(model, error).lexically_normal();
  if (!exists(path, error)) return model;
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

server::NamedModel named_model(const std::string& given) {
  const std::size_t equals = given.find('=');
  if (std::error_code error; equals == given.npos || std::filesystem::exists(given, error))
    return {served_name(base::expand_path(given)), given};
  if (equals == 0 || equals + 1 == given.size())
    fail(ErrorKind::invalid_argument, "-m is '{}', but must be MODEL or NAME=MODEL", base::printable(given));
  return {given.substr(0, equals), given.substr(equals + 1)};
}

std::vector<server::NamedModel> named_models(const Arguments& arguments) {
  std::vector<server::NamedModel> models(arguments.models.size());
  std::ranges::transform(arguments.models, models.begin(), named_model);
  if (models.empty() && !arguments.server.all_models && !arguments.server.allow_pull)
    models.push_back(named_model(arguments.model));
  const std::vector<std::string> aliases = base::split_list(arguments.alias.value_or(""));
  if (aliases.empty()) return models;
  if (models.size() != 1)
    fail(ErrorKind::invalid_argument, "--alias names a single model; give each its name with -m NAME=MODEL");
  models.front().name = std::ranges::min(aliases);  // As llama-server chooses.
  models.front().aliases = aliases;
  return models;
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
  if (const auto text = base::find_variable("OCTAVO_API_KEY"); text && keys.empty())
    add_keys(*text, "the variable OCTAVO_API_KEY", keys);
  return keys;
}

}  // namespace

void serve(const Arguments& arguments) {
  server::Settings settings = arguments.server;
  settings.log = note;
  settings.api_keys = read_api_keys(settings);
  settings.models = named_models(arguments);
  settings.has_page = !arguments.no_page;
  settings.defaults = arguments.generate;
  settings.system = arguments.system;
  settings.thinking = arguments.thinking;
  settings.unload_after_seconds =
      arguments.unload_after_seconds.value_or(settings.has_several_models() ? kIdleSeconds : -1);
  Progress progress;
  settings.options = with_console_callbacks(arguments.options, progress);
  settings.options.shared_threads = std::make_shared<SharedThreads>();

  // An unloaded model's prefixes come back from the disk, but no prompt outlives the server unasked.
  std::optional<PrivateCache> cache;
  const bool may_unload = settings.has_several_models() || settings.unload_after_seconds >= 0;
  if (may_unload && !settings.options.values.contains("disk_cache") && !cache.emplace().folder().empty())
    settings.options.values["disk_cache"] = cache->folder().string();
  server::serve(settings);
}

}  // namespace octavo::cli
