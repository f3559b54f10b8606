#include "formats/hub/environment.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/hub/name.h"

namespace octavo::hub {
namespace {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

// Docker and systemd files leave ~ unexpanded.
std::filesystem::path expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const std::string home = first_variable({"HOME"});
  if (home.empty()) fail(ErrorKind::io, "HOME is not set; set HF_HOME to a folder for downloaded models");
  return home + path.substr(1);
}

std::filesystem::path hub_home() {
  if (const auto home = first_variable({"HF_HOME"}); !home.empty()) return expand_home(home);
  const std::string caches = first_variable({"XDG_CACHE_HOME"});
  return expand_home(caches.empty() ? "~/.cache" : caches) / "huggingface";
}

std::string read_token() {
  std::string source = "HF_TOKEN";
  std::string token = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty() && !first_variable({"HF_TOKEN_PATH", "HF_HOME", "XDG_CACHE_HOME", "HOME"}).empty()) {
    const std::string named = first_variable({"HF_TOKEN_PATH"});
    const std::filesystem::path file = named.empty() ? hub_home() / "token" : expand_home(named);
    std::error_code error;
    if (std::filesystem::exists(file, error)) token = base::read_text_file(file);
    source = file.string();
  }
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (std::any_of(token.begin(), token.end(), [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail(ErrorKind::invalid_input, "{} must hold only a Hugging Face token, on one line", source);
  }
  return token;
}

}  // namespace

std::filesystem::path cache_folder() {
  const std::string cache = first_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  return cache.empty() ? hub_home() / "hub" : expand_home(cache);
}

std::string offline_variable() {
  for (const char* name : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    const std::string value = base::ascii_lower(first_variable({name}));
    if (!value.empty()) return value == "1" || value == "on" || value == "yes" || value == "true" ? name : "";
  }
  return {};
}

Connection read_connection() {
  Connection connection;
  connection.endpoint = first_variable({"HF_ENDPOINT"});
  if (connection.endpoint.empty()) connection.endpoint = "https://huggingface.co";
  connection.endpoint.erase(connection.endpoint.find_last_not_of('/') + 1);
  connection.token = read_token();
  connection.ca_file = first_variable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  connection.ca_folder = first_variable({"SSL_CERT_DIR"});
  if (first_variable({"http_proxy"}).empty()) connection.http_proxy = first_variable({"HTTP_PROXY"});
  if (const auto timeout = first_variable({"HF_HUB_DOWNLOAD_TIMEOUT"}); !timeout.empty()) {
    const char* end = timeout.data() + timeout.size();
    const auto parsed = std::from_chars(timeout.data(), end, connection.stall_seconds);
    if (parsed.ec != std::errc() || parsed.ptr != end || connection.stall_seconds < 1) {
      fail(ErrorKind::invalid_input, "HF_HUB_DOWNLOAD_TIMEOUT is '{}'; give a whole number of seconds from 1",
           base::printable(timeout));
    }
  }
  return connection;
}

}  // namespace octavo::hub
