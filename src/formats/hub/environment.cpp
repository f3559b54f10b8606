#include "formats/hub/environment.h"

#include <algorithm>
#include <charconv>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/hub/name.h"

namespace octavo::hub {
namespace {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = base::variable(name); !value.empty()) return value;
  }
  return {};
}

bool is_on(const std::string& value) {
  const std::string lower = base::ascii_lower(value);
  return lower == "1" || lower == "on" || lower == "yes" || lower == "true";
}

// Docker and systemd files leave ~ and variables unexpanded.
std::filesystem::path hub_home() {
  if (const auto home = first_variable({"HF_HOME"}); !home.empty()) return base::expand_path(home);
  const std::string caches = first_variable({"XDG_CACHE_HOME"});
  return base::expand_path((caches.empty() ? "~/.cache" : caches) + "/huggingface");
}

std::string read_token() {
  std::string source = "HF_TOKEN";
  std::string token = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty() &&
      !first_variable({"HF_TOKEN_PATH", "HF_HOME", "XDG_CACHE_HOME", "HOME", "USERPROFILE"}).empty()) {
    const std::string named = first_variable({"HF_TOKEN_PATH"});
    const std::filesystem::path file =
        named.empty() ? (hub_home() / "token").string() : base::expand_path(named);
    std::error_code error;
    if (std::filesystem::exists(file, error)) token = base::read_text_file(file);
    source = file.string();
  }
  token = base::trimmed(token);
  if (std::any_of(token.begin(), token.end(), [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail(ErrorKind::invalid_input, "{} must hold only a Hugging Face token, on one line", source);
  }
  return token;
}

}  // namespace

std::filesystem::path cache_folder() {
  const std::string cache = first_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (cache.empty()) return hub_home() / "hub";
  return base::expand_path(cache);
}

std::string offline_variable() {
  for (const char* name : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    if (const std::string value = first_variable({name}); !value.empty()) return is_on(value) ? name : "";
  }
  return {};
}

Connection read_connection() {
  Connection connection;
  connection.endpoint = first_variable({"HF_ENDPOINT"});
  if (connection.endpoint.empty()) connection.endpoint = "https://huggingface.co";
  connection.endpoint.erase(connection.endpoint.find_last_not_of('/') + 1);
  connection.withholds_token = is_on(first_variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}));
  if (!connection.withholds_token) connection.token = read_token();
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
