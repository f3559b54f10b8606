#pragma once

#include "server/api/endpoints.h"

namespace octavo::server {

struct Route {
  std::string_view path;
  std::string_view method = "POST";
  api::Endpoint* endpoint = nullptr;  // It gets the request's model, which is loaded for it.
  // It runs first, and loads nothing. If it gives no work, `endpoint` follows.
  api::ModelsEndpoint* about_models = nullptr;
  bool needs_key = true;
};

// Clients differ in whether their base URL holds /v1, so a path may have it or not. Null if there is none.
const Route* find_route(std::string_view path);

Dialect dialect_of(std::string_view path);

// A GET request names its model in the path or in the query. This gives it as a POST request's body would.
std::string body_for_get(const http::Request& request);

}  // namespace octavo::server
