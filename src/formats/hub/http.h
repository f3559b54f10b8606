#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/hub/environment.h"

namespace octavo::hub {

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  // By lower-case name.
  std::string error_text;                      // The start of the body, unless the status is 2xx.
  std::string redirect;                        // The absolute URL to follow, or empty.

  bool ok() const { return status / 100 == 2; }
  std::string header(const std::string& name) const;

  // How long the server asks to be left alone, by its RateLimit or Retry-After header.
  std::optional<std::chrono::seconds> requested_wait() const;
};

struct Request {
  std::string url;
  std::uint64_t first_byte = 0;

  // Takes the body of a 2xx response, piece by piece, and may throw. If it is unset, the method is HEAD.
  std::function<void(const Response&, std::string_view)> on_body;

  // Sees each redirect, and says whether to follow it. If it is unset, all are followed.
  std::function<bool(const Response&)> follow;
};

// Keeps its connections open between requests. The token goes only to the endpoint's own scheme, host and
// port.
class Http {
 public:
  explicit Http(Connection connection);

  // Throws a network error, mostly a TransientError, if no complete response arrives. An error status does
  // not throw.
  Response send(const Request& request);

  const Connection& connection() const { return connection_; }
  const std::string& origin() const { return origin_; }  // Safe for messages: it has no password.

 private:
  Response send_once(const std::string& url, const Request& request);

  Connection connection_;
  std::string origin_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

// Percent-encodes all but the slashes.
std::string escape_path(std::string_view path);

// Percent-encodes the slashes too.
std::string escape_component(std::string_view text);

std::optional<std::uint64_t> leading_number(std::string_view text);

}  // namespace octavo::hub
