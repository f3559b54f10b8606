#include "server/routes.h"

#include <curl/curl.h>

#include <algorithm>

#include "server/page/page.h"

namespace octavo::server {
namespace {

constexpr std::string_view kModelsPrefix = "/models/";

constexpr auto kRoutes = std::to_array<Route>({
    {"/v1/chat/completions", "POST", api::chat_completions},
    {"/v1/chat/completions/input_tokens", "POST", api::count_chat_tokens},
    {"/v1/completions", "POST", api::completions},
    {"/v1/responses", "POST", api::responses},
    {"/v1/responses/input_tokens", "POST", api::count_response_tokens},
    {"/v1/embeddings", "POST", api::embeddings},
    {"/v1/rerank", "POST", api::rerank},
    {"/v1/reranking", "POST", api::rerank},
    {"/v2/rerank", "POST", api::cohere_rerank},
    {"/v1/messages", "POST", api::messages},
    {"/v1/messages/count_tokens", "POST", api::count_tokens},
    {"/v1/models", "GET", nullptr, api::list_model_cards},
    {"/v1/models/NAME", "GET", nullptr, api::one_model_card},

    {"/api/chat", "POST", api::ollama_chat, api::ollama_chat_unload},
    {"/api/generate", "POST", api::ollama_generate, api::ollama_generate_unload},
    {"/api/embed", "POST", api::ollama_embed},
    {"/api/embeddings", "POST", api::ollama_embedding},
    {"/api/show", "POST", nullptr, api::ollama_show},
    {"/api/pull", "POST", nullptr, api::ollama_pull},
    {"/api/tags", "GET", nullptr, api::ollama_tags},
    {"/api/ps", "GET", nullptr, api::ollama_ps},
    {"/api/version", "GET", nullptr, api::ollama_version},

    {"/completion", "POST", api::llama_completion},
    {"/infill", "POST", api::llama_infill},
    {"/apply-template", "POST", api::apply_template},
    {"/tokenize", "POST", api::tokenize},
    {"/detokenize", "POST", api::detokenize},
    {"/props", "GET", api::llama_props},

    {"/metrics", "GET"},
    {.path = "/health", .method = "GET", .needs_key = false},
    {.path = "/", .method = "GET", .needs_key = false},
});

std::string_view without_version(std::string_view path) {
  return path.substr(path.starts_with("/v1/") ? 3 : 0);
}

std::string percent_decoded(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> decoded(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr),
                                                       curl_free);
  return decoded ? decoded.get() : "";
}

}  // namespace

const Route* find_route(std::string_view path) {
  path = without_version(path);
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (path.starts_with(kModelsPrefix)) path = "/models/NAME";
  if (find_page_file(path)) path = "/";
  const auto* found =
      std::ranges::find(kRoutes, path, [](const Route& route) { return without_version(route.path); });
  return found == kRoutes.end() ? nullptr : found;
}

Dialect dialect_of(std::string_view path) {
  path = without_version(path);
  if (path.starts_with("/api/")) return Dialect::ollama;
  return path.starts_with("/messages") ? Dialect::anthropic : Dialect::openai;
}

std::string body_for_get(const http::Request& request) {
  constexpr std::string_view kKey = "&model=";
  const std::string_view path = without_version(request.path);
  const std::string query = "&" + request.query + "&";
  std::string name;
  if (path.starts_with(kModelsPrefix) && path != kModelsPrefix) {
    name = path.substr(kModelsPrefix.size());
  } else if (const std::size_t at = query.find(kKey); at != query.npos) {
    name = query.substr(at + kKey.size(), query.find('&', at + 1) - at - kKey.size());
  } else {
    return "{}";
  }
  return Json{{"model", percent_decoded(name)}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace octavo::server
