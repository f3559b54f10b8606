#pragma once

#include "server/http/exchange.h"
#include "server/refusal.h"
#include "server/settings.h"

namespace octavo::server {

// Decides from its headers whether a request may be served.
class Guard {
 public:
  explicit Guard(const Settings& settings);  // Throws if an allowed origin or host is malformed.

  std::optional<Refusal> check(const http::Request& request, bool needs_key) const;

  // The CORS headers that let a page of an allowed origin read the response.
  http::Headers cross_origin_headers(const http::Request& request) const;

  // The API key that the request has given, or an empty text if it has given none that the server knows.
  std::string_view key_of(const http::Request& request) const;

 private:
  bool knows_host(const http::Request& request) const;

  std::vector<std::string> api_keys_, origins_, hosts_;
};

}  // namespace octavo::server
