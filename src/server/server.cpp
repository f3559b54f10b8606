#include "server/server.h"

#include <fmt/core.h>

#include "base/text_file.h"
#include "server/api/endpoints.h"
#include "server/guard.h"
#include "server/http/listener.h"
#include "server/page/page.h"

namespace octavo::server {
namespace {

// Large bodies have readers of their own, so they delay no other request, and few are parsed at once.
constexpr std::size_t kLargeBodyBytes = std::size_t{1} << 20U;
constexpr int kReaderThreads = 16;
constexpr int kLargeReaderThreads = 2;
constexpr int kMaxWaitingLargeBodies = 32;
constexpr std::size_t kMaxLoggedMethod = 10;  // Characters.

struct Route {
  std::string_view path;
  std::string_view method = "POST";
  api::Endpoint* endpoint = nullptr;  // Null unless the method is POST.
  Dialect dialect = Dialect::openai;
  bool needs_key = true;
};

constexpr auto kRoutes = std::to_array<Route>({
    {"/v1/chat/completions", "POST", api::chat_completions},
    {"/v1/completions", "POST", api::completions},
    {"/v1/responses", "POST", api::responses},
    {"/v1/embeddings", "POST", api::embeddings},
    {"/v1/messages", "POST", api::messages, Dialect::anthropic},
    {"/v1/messages/count_tokens", "POST", api::count_tokens, Dialect::anthropic},
    {"/tokenize", "POST", api::tokenize},
    {"/detokenize", "POST", api::detokenize},
    {"/v1/models", "GET"},
    {"/v1/models/NAME", "GET"},
    {"/metrics", "GET"},
    {.path = "/health", .method = "GET", .needs_key = false},
    {.path = "/", .method = "GET", .needs_key = false},
});

// Clients differ in whether their base URL holds /v1, so a path may have it or not.
const Route* find_route(std::string_view path) {
  const auto bare = [](std::string_view whole) { return whole.substr(whole.starts_with("/v1/") ? 3 : 0); };
  path = bare(path);
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (path.starts_with("/models/")) path = "/models/NAME";
  if (find_page_file(path)) path = "/";
  const auto* found =
      std::ranges::find_if(kRoutes, [&](const Route& route) { return bare(route.path) == path; });
  return found == kRoutes.end() ? nullptr : found;
}

// A request passes through three threads. The network thread checks its headers, and answers it if that takes
// no time. A reader thread parses and tokenises it. A runner thread calls the engine and waits for the
// result.
class Server {
 public:
  Server(const Settings& settings, const Guard& guard, Engine& engine)
      : settings_(settings),
        guard_(guard),
        model_(engine, settings),
        runners_(settings.parallel, settings.max_queue),
        readers_(kReaderThreads, settings.max_connections),
        large_readers_(kLargeReaderThreads, kMaxWaitingLargeBodies) {}

  // Returns the error that the request's headers alone decide, if there is one.
  std::optional<Refusal> screen(const http::Request& request) const {
    if (request.fault) return Refusal(request.fault->status, request.fault->message);
    const Route* route = find_route(request.path);
    const bool is_preflight = request.method == "OPTIONS";
    if (auto refusal = guard_.check(request, !is_preflight && (route == nullptr || route->needs_key)))
      return refusal;
    if (route == nullptr)
      return Refusal(404, fmt::format("there is no route {}; chats go to /v1/chat/completions",
                                      base::printable(request.path)));
    if (!is_preflight && (request.method == "HEAD" ? "GET" : request.method) != route->method)
      return Refusal(405, fmt::format("{} takes {}", route->path, route->method));
    return std::nullopt;
  }

  void handle(http::Request request, std::shared_ptr<http::Responder> responder) {
    const Route* route = find_route(request.path);
    const auto call = std::make_shared<Call>(
        std::move(responder), request.method.empty() ? "-" : request.method.substr(0, kMaxLoggedMethod),
        std::string(route != nullptr ? route->path : "other"),
        route != nullptr ? route->dialect : Dialect::openai, settings_, metrics_);
    try {
      call->headers = guard_.cross_origin_headers(request);
      if (const auto refusal = screen(request)) {
        if (refusal->status == 405) call->headers.emplace_back("Allow", route->method);
        call->refuse(*refusal);
      } else if (request.method == "OPTIONS") {
        call->respond(204, "text/plain", "");
      } else if (route->endpoint == nullptr) {
        get(route->path, request.path, *call);
      } else {
        Workers& readers = request.body.size() > kLargeBodyBytes ? large_readers_ : readers_;
        submit(readers, call,
               [this, route, call, key = guard_.key_of(request), text = std::move(request.body)](
                   Call&) mutable { post(*route, api::Body(std::move(text), key), call); });
      }
    } catch (...) {
      call->refuse_for_current_exception();
    }
  }

 private:
  void get(std::string_view route, std::string_view path, Call& call) {
    if (route == "/health") return call.respond({{"status", "ok"}});
    if (route == "/v1/models") {
      return call.respond({{"object", "list"},
                           {"data", Json::array({model_.card()})},
                           {"has_more", false},
                           {"first_id", model_.name},
                           {"last_id", model_.name}});
    }
    if (route == "/v1/models/NAME") return call.respond(model_.card());
    if (route == "/metrics") {
      return call.respond(200, "text/plain; version=0.0.4; charset=utf-8",
                          metrics_.text(runners_.load(), model_.engine.cache_use()));
    }
    const PageFile file = find_page_file(path).value_or(*find_page_file("/"));
    call.headers.emplace_back("Content-Security-Policy", kPagePolicy);
    call.respond(200, file.content_type, std::string(file.text));
  }

  void post(const Route& route, api::Body&& body, const std::shared_ptr<Call>& call) {
    api::Work work = route.endpoint(body, model_);
    call->ignored = body.ignored();
    call->changed = body.changed();
    if (work.stream) call->offer_stream(std::move(*work.stream));
    if (!work.needs_model) return work.run(*call);
    submit(runners_, call, std::move(work.run));
  }

  static void submit(Workers& workers, const std::shared_ptr<Call>& call, std::function<void(Call&)> work) {
    auto guarded = [call, work = std::move(work)] {
      try {
        work(*call);
      } catch (...) {
        call->refuse_for_current_exception();
      }
    };
    if (!workers.submit(std::move(guarded), call->abandoned()))
      call->refuse(
          {429, "the server's queue is full (--parallel, --max-queue); try again shortly", "", "queue_full"});
  }

  const Settings& settings_;
  const Guard& guard_;
  api::Model model_;
  Metrics metrics_;
  // Readers submit work to runners, so they are destroyed first.
  Workers runners_, readers_, large_readers_;
};

}  // namespace

void serve(const Settings& settings, const std::function<Engine()>& load) {
  const Guard guard(settings);
  http::Listener listener(settings);
  if (!listener.is_loopback() && settings.api_keys.empty())
    settings.log("octavo: warning: anyone who can reach this address may use the model; set --api-key");
  Engine engine = load();
  Server server(settings, guard, engine);
  listener.run(
      {[&](const http::Request& request) { return !server.screen(request); },
       std::bind_front(&Server::handle, &server)},
      [&] {
        settings.log(fmt::format("serving {} at {}", base::printable(settings.model_name), listener.url()));
      });
}

}  // namespace octavo::server
