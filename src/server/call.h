#pragma once

#include <exception>

#include "base/clock.h"
#include "server/event_stream.h"
#include "server/http/exchange.h"
#include "server/metrics.h"
#include "server/refusal.h"
#include "server/settings.h"

namespace octavo::server {

// Which API's JSON format errors have.
enum class Dialect { openai, anthropic, ollama };

// One request, from its arrival to its line in the log. One thread uses it at a time. The destructor sends
// the end of the response, so a client that has the whole response finds the metrics and the queue up to
// date.
class Call {
 public:
  Call(std::shared_ptr<http::Responder> responder, std::string method, std::string route, Dialect dialect,
       const Settings& settings, Metrics& metrics);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  std::stop_token abandoned() const { return responder_->abandoned(); }
  double age_ms() const { return base::milliseconds_since(arrival_); }

  // Keeps the model loaded until the response is ready.
  void hold_model(std::shared_ptr<const void> lease, std::string name);

  void log(std::string_view text);  // Writes a line about this request.
  bool is_progress_due() const;     // Whether the log has long been silent about it.

  // If none of these three is called, the request counts as cancelled.
  void respond(const Json& json, int status = 200);
  void respond(int status, const char* content_type, std::string body);
  void end_stream() { status_ = 200; }

  void refuse(const Refusal& refusal);
  void refuse_for_current_exception();

  void offer_stream(StreamProtocol protocol);
  void add_event(Json event) { events_.push_back(std::move(event)); }
  void add_to_last_event(const char* key, Json value);  // Among the unsent objects, if there are any.
  void send_events();

  http::Headers headers;  // Added to the response, even if it is an error.
  Usage usage;
  std::string ignored;  // The request's fields that had no effect, separated by commas.
  std::string changed;  // What was changed so that the model could read the request, in the same form.
  std::optional<std::uint64_t> seed;

 private:
  void conclude();
  http::Headers all_headers(const char* content_type) const;

  std::shared_ptr<http::Responder> responder_;
  std::string method_, route_, id_;
  Dialect dialect_;
  const Settings& settings_;
  Metrics& metrics_;
  base::Clock::time_point arrival_ = base::Clock::now();
  base::Clock::time_point logged_ = arrival_;
  std::shared_ptr<const void> lease_;
  std::string model_name_;
  int status_ = 0;
  std::optional<http::Response> response_;
  std::optional<Refusal> refusal_;
  std::shared_ptr<EventStream> stream_;
  std::vector<Json> events_;  // Those that are not yet sent.
};

// Returns the prefix followed by 24 random hexadecimal digits.
std::string make_id(std::string_view prefix);

}  // namespace octavo::server
