#pragma once

#include <exception>

#include "base/clock.h"
#include "formats/json.h"
#include "server/http/exchange.h"
#include "server/metrics.h"
#include "server/refusal.h"
#include "server/settings.h"

namespace octavo::server {

using Json = formats::OrderedJson;

// Which API's JSON format errors have.
enum class Dialect { openai, anthropic };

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

  // If none of these three is called, the request counts as cancelled.
  void respond(const Json& json, int status = 200);
  void respond(int status, const char* content_type, std::string body);
  void end_stream() { status_ = 200; }

  void refuse(const Refusal& refusal);
  void refuse_for_current_exception();

  void offer_stream();
  void add_event(const Json& data);        // An unnamed event, as in OpenAI's completions.
  void add_typed_event(const Json& data);  // An event named after data["type"].
  void add_done_event() { events_ += "data: [DONE]\n\n"; }
  void send_events();

  http::Headers headers;  // Added to the response, even if it is an error.
  Usage usage;
  std::string ignored;  // The request's fields that had no effect, separated by commas.

 private:
  void conclude();
  http::Headers all_headers(const char* content_type) const;

  std::shared_ptr<http::Responder> responder_;
  std::string method_, route_, id_;
  Dialect dialect_;
  const Settings& settings_;
  Metrics& metrics_;
  base::Clock::time_point arrival_ = base::Clock::now();
  int status_ = 0;
  std::optional<http::Response> response_;
  std::string events_;
};

// Returns the prefix followed by 24 random hexadecimal digits.
std::string make_id(std::string_view prefix);

}  // namespace octavo::server
