#include "server/server.h"

#include <fmt/core.h>

#include "base/text_file.h"
#include "server/guard.h"
#include "server/http/listener.h"
#include "server/page/page.h"
#include "server/routes.h"

namespace octavo::server {
namespace {

// Large bodies have readers of their own, so they delay no other request, and few are parsed at once.
constexpr std::size_t kLargeBodyBytes = std::size_t{1} << 20U;
constexpr int kReaderThreads = 16;
constexpr int kLargeReaderThreads = 2;
constexpr int kMaxWaitingLargeBodies = 32;
constexpr std::size_t kMaxLoggedMethod = 10;  // Characters.

// A request passes through three threads. The network thread checks its headers, and answers it if that takes
// no time. A reader thread parses and tokenises it. A runner thread calls the engine and waits for the
// result. If its model is not loaded, a loader thread takes over from the reader, so requests for loaded
// models are not held up.
class Server {
 public:
  Server(const Settings& settings, const Guard& guard)
      : settings_(settings),
        guard_(guard),
        catalog_(settings),
        library_(settings),
        runners_(settings.parallel, settings.max_queue),
        loaders_(settings.parallel + settings.max_queue, 0),
        readers_(kReaderThreads, settings.max_connections),
        large_readers_(kLargeReaderThreads, kMaxWaitingLargeBodies) {
    if (!settings.has_several_models()) library_.lease(catalog_.require(""), std::nullopt);
  }

  std::string offered_names() {
    const std::vector<api::ListingPtr> all = catalog_.all();
    return all.size() == 1 ? all.front()->name : fmt::format("{} models", all.size());
  }

  // Returns the error that the request's headers alone decide, if there is one.
  std::optional<Refusal> screen(const http::Request& request) const {
    if (request.fault) return Refusal(request.fault->status, request.fault->message);
    const Route* route = find_route(request.path);
    const bool is_preflight = request.method == "OPTIONS";
    if (auto refusal = guard_.check(request, !is_preflight && (route == nullptr || route->needs_key)))
      return refusal;
    if (route == nullptr || (route->path == "/" && !settings_.has_page))
      return Refusal(404, fmt::format("there is no route '{}'; chats go to /v1/chat/completions",
                                      base::printable(request.path)));
    if (!is_preflight && (request.method == "HEAD" ? "GET" : request.method) != route->method)
      return Refusal(405, fmt::format("{} takes {}", route->path, route->method));
    return std::nullopt;
  }

  void handle(http::Request request, std::shared_ptr<http::Responder> responder) {
    const Route* route = find_route(request.path);
    const auto call = std::make_shared<Call>(
        std::move(responder), request.method.empty() ? "-" : request.method.substr(0, kMaxLoggedMethod),
        std::string(route != nullptr ? route->path : "other"), dialect_of(request.path), settings_, metrics_);
    try {
      call->headers = guard_.cross_origin_headers(request);
      if (const auto refusal = screen(request)) {
        if (refusal->status == 405) call->headers.emplace_back("Allow", route->method);
        call->refuse(*refusal);
      } else if (request.method == "OPTIONS") {
        call->respond(204, "text/plain", "");
      } else if (route->endpoint == nullptr && route->about_models == nullptr) {
        get(route->path, request.path, *call);
      } else {
        if (route->method == "GET") request.body = body_for_get(request);
        Workers& readers = request.body.size() > kLargeBodyBytes ? large_readers_ : readers_;
        submit(readers, call,
               [this, route, call, key = guard_.key_of(request), text = std::move(request.body)](
                   Call&) mutable { read(*route, std::make_shared<api::Body>(std::move(text), key), call); });
      }
    } catch (...) {
      call->refuse_for_current_exception();
    }
  }

 private:
  void get(std::string_view route, std::string_view path, Call& call) {
    if (route == "/health") return call.respond({{"status", "ok"}});
    if (route == "/metrics") {
      return call.respond(200, "text/plain; version=0.0.4; charset=utf-8",
                          metrics_.text(runners_.load(), cache_use()));
    }
    const PageFile file = find_page_file(path).value_or(*find_page_file("/"));
    call.headers.emplace_back("Content-Security-Policy", kPagePolicy);
    call.respond(200, file.content_type, std::string(file.text));
  }

  CacheUse cache_use() {
    CacheUse sum;
    for (const api::Library::Status& status : library_.loaded())
      sum = {sum.capacity + status.cache.capacity, sum.filled + status.cache.filled,
             sum.in_use + status.cache.in_use};
    return sum;
  }

  void read(const Route& route, const std::shared_ptr<api::Body>& body, const std::shared_ptr<Call>& call) {
    if (route.about_models != nullptr) {
      api::Work work = route.about_models(*body, {settings_, catalog_, library_});
      if (work.run) return start(std::move(work), *body, call);
    }
    const std::string name = api::model_name(*body);
    const api::Stay stay = api::read_stay(*body);
    // Ollama's clients pull a missing model themselves, and show the progress.
    const bool may_pull =
        catalog_.may_pull(name) && route.method == "POST" && dialect_of(route.path) != Dialect::ollama;
    const api::ListingPtr listing = may_pull ? catalog_.find(name) : catalog_.require(name);
    if (const api::Library::Lease model = library_.lease_if_loaded(listing, stay))
      return answer(route, *body, model, call);
    submit(loaders_, call, [=, this, &route](Call&) {
      const std::stop_token abandoned = call->abandoned();
      const auto check = [&](const DownloadProgress&) {
        if (abandoned.stop_requested()) throw Refusal(kClientDisconnected, "the download was cancelled");
      };
      const api::Library::Lease model =
          library_.lease(listing ? listing : catalog_.pull(name, check), stay, abandoned);
      call->usage.load_ms = call->age_ms();
      if (model) answer(route, *body, model, call);
    });
  }

  void answer(const Route& route, api::Body& body, const api::Library::Lease& model,
              const std::shared_ptr<Call>& call) {
    call->hold_model(model, model->name);
    body.takes_pictures = model->listing->summary.sees;
    start(route.endpoint(body, *model), body, call);
  }

  void start(api::Work work, api::Body& body, const std::shared_ptr<Call>& call) {
    call->ignored = body.ignored();
    call->changed = body.changed();
    if (work.stream) call->offer_stream(std::move(*work.stream));
    if (work.queue == api::Work::Queue::none) return work.run(*call);
    submit(work.queue == api::Work::Queue::runners ? runners_ : loaders_, call, std::move(work.run));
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
  api::Catalog catalog_;
  api::Library library_;
  Metrics metrics_;
  // Each submits work to those before it, so it is destroyed first.
  Workers runners_, loaders_, readers_, large_readers_;
};

}  // namespace

void serve(const Settings& settings) {
  const Guard guard(settings);
  http::Listener listener(settings);
  if (!listener.is_loopback() && settings.api_keys.empty())
    settings.log("octavo: warning: anyone who can reach this address may use the model; set --api-key");
  Server server(settings, guard);
  listener.run(
      {[&](const http::Request& request) { return !server.screen(request); },
       std::bind_front(&Server::handle, &server)},
      [&] { settings.log(fmt::format("serving {} at {}", server.offered_names(), listener.url())); });
}

}  // namespace octavo::server
