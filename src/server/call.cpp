#include "server/call.h"

#include <fmt/chrono.h>

#include <random>
#include <utility>

#include "base/text_file.h"
#include "chat/request.h"
#include "formats/exact_json.h"
#include "server/broken_text.h"

namespace octavo::server {
namespace {

constexpr std::size_t kLongestLoggedReason = 400;

const char* error_type(int status, Dialect dialect) {
  const bool is_anthropic = dialect == Dialect::anthropic;
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 413:
      return is_anthropic ? "request_too_large" : "invalid_request_error";
    case 429:
      return "rate_limit_error";
    default:
      if (status < 500) return "invalid_request_error";
      return is_anthropic ? "api_error" : "server_error";
  }
}

Json error_body(const Refusal& refusal, Dialect dialect) {
  if (dialect == Dialect::ollama) return {{"error", refusal.what()}};
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json{{"error", {{"message", refusal.what()}, {"type", error_type(refusal.status, dialect)}}}};
  if (dialect == Dialect::anthropic) {
    json["type"] = "error";
  } else {
    json["error"]["param"] = or_null(refusal.parameter);
    json["error"]["code"] = or_null(refusal.code);
  }
  return json;
}

Refusal refusal_for(const Error& error) {
  switch (error.kind()) {
    case Error::Kind::invalid_argument:
    case Error::Kind::invalid_input:
      return {400, error.what()};
    case Error::Kind::context_exceeded:
      return {400, error.what(), "", "context_length_exceeded"};
    case Error::Kind::out_of_memory:
      return {503, error.what()};
    default:
      return {500, error.what()};
  }
}

std::string describe(const Usage& usage) {
  if (usage.prompt_tokens == 0) return "";
  std::string text = fmt::format(" prompt={} cached={} generated={} drafted={}", usage.prompt_tokens,
                                 usage.cached_tokens, usage.output_tokens, usage.accepted);
  if (usage.replayed_tokens > 0) text += fmt::format(" replayed={}", usage.replayed_tokens);
  if (usage.first_token_ms) text += fmt::format(" first_token_ms={:.0f}", *usage.first_token_ms);
  if (!usage.cache_miss.code.empty()) text += " cache_miss=" + usage.cache_miss.code;
  return text;
}

// The log holds none of a request's text. A message has such text only in quotes, after a colon or in a
// schema's #/path, so a client's error is logged up to the first of those.
std::string reason_to_log(const Refusal& refusal) {
  const std::string_view message = refusal.what();
  const bool has_only_own_words = refusal.status >= 500 || refusal.code == "context_length_exceeded";
  const std::size_t end =
      has_only_own_words ? message.npos : std::min(message.find(" '"), message.find_first_of(":#\""));
  const std::string kept = base::printable(message.substr(0, end), kLongestLoggedReason);
  return fmt::format("{}{}{}", kept, end == message.npos ? "" : " ...",
                     refusal.code.empty() ? "" : " (" + refusal.code + ")");
}

}  // namespace

std::string make_id(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

Call::Call(std::shared_ptr<http::Responder> responder, std::string method, std::string route, Dialect dialect,
           const Settings& settings, Metrics& metrics)
    : responder_(std::move(responder)),
      method_(std::move(method)),
      route_(std::move(route)),
      id_(make_id("req_")),
      dialect_(dialect),
      settings_(settings),
      metrics_(metrics) {}

Call::~Call() {
  try {
    conclude();
  } catch (const std::exception&) {
    settings_.log("out of memory: a request is left unanswered");
  }
}

void Call::hold_model(std::shared_ptr<const void> lease, std::string name) {
  lease_ = std::move(lease);
  model_name_ = std::move(name);
}

void Call::log(std::string_view text) {
  logged_ = base::Clock::now();
  settings_.log(fmt::format("{:%FT%TZ} {} {}", fmt::gmtime(std::time(nullptr)), id_, text));
}

bool Call::is_progress_due() const {
  return base::milliseconds_since(logged_) >= settings_.progress_seconds * 1000;
}

void Call::conclude() {
  lease_.reset();
  if (status_ == 0) {
    refuse({503, "the server is stopping; send the request again"});
    status_ = kClientDisconnected;
  }
  metrics_.record(route_, status_, usage);
  std::string line = fmt::format("{} {} {} ms={:.0f}{}", method_, route_, status_, age_ms(), describe(usage));
  if (seed) line += fmt::format(" seed={}", *seed);
  if (!ignored.empty()) line += " ignored=" + ignored;
  if (!changed.empty()) line += " changed=" + changed;
  if (settings_.has_several_models() && !model_name_.empty()) line += " model=" + model_name_;
  if (refusal_ && status_ != kClientDisconnected) line += " reason: " + reason_to_log(*refusal_);
  log(line);
  if (!response_) return stream_->end(std::move(events_));
  if (stream_ && refusal_ && stream_->fail(*refusal_, error_body(*refusal_, dialect_))) return;
  responder_->respond(std::move(*response_));
}

http::Headers Call::all_headers(const char* content_type) const {
  http::Headers all = headers;
  all.insert(all.end(), {{"Content-Type", content_type},
                         {"Cache-Control", "no-store"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"X-Request-Id", id_}});
  if (!ignored.empty()) all.emplace_back("Octavo-Ignored", ignored);
  if (!changed.empty()) all.emplace_back("Octavo-Changed", changed);
  return all;
}

void Call::respond(int status, const char* content_type, std::string body) {
  status_ = status;
  response_ = {status, all_headers(content_type), std::move(body)};
}

void Call::respond(const Json& json, int status) {
  respond(status, "application/json", formats::dump_exact_json(json));
}

void Call::refuse(const Refusal& refusal) {
  if (refusal.status == 429 || refusal.status == 503) headers.emplace_back("Retry-After", "1");
  if (refusal.status == 401) headers.emplace_back("WWW-Authenticate", "Bearer");
  std::string message = refusal.what();
  replace_invalid_utf8(message);  // It may quote any bytes.
  refusal_.emplace(refusal.status, message, refusal.parameter, refusal.code);
  respond(error_body(*refusal_, dialect_), refusal.status);
}

void Call::refuse_for_current_exception() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    refuse(refusal);
  } catch (const chat::BadField& error) {
    refuse({400, error.what(), error.field});
  } catch (const Error& error) {
    refuse(refusal_for(error));
  } catch (const std::bad_alloc&) {
    refuse({503, "the server is out of memory; try again, or start it with a lower --cache-memory"});
  } catch (const std::exception& error) {
    refuse({500, error.what()});
  }
}

void Call::offer_stream(StreamProtocol protocol) {
  http::Headers all = all_headers(protocol.is_json_lines ? "application/x-ndjson" : "text/event-stream");
  all.emplace_back("X-Accel-Buffering", "no");  // Stops nginx from buffering the events.
  stream_ = std::make_shared<EventStream>(responder_, std::move(protocol));
  // The pointer is weak, because the stream owns the responder that keeps it.
  responder_->offer_stream(std::move(all), [weak = std::weak_ptr(stream_)] {
    if (const auto stream = weak.lock()) stream->send_keep_alive();
  });
}

void Call::add_to_last_event(const char* key, Json value) {
  const auto last = std::find_if(events_.rbegin(), events_.rend(), std::mem_fn(&Json::is_object));
  if (last != events_.rend()) (*last)[key] = std::move(value);
}

void Call::send_events() { stream_->send(std::exchange(events_, {})); }

}  // namespace octavo::server
