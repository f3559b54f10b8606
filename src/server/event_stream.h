#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "formats/json.h"
#include "server/http/exchange.h"
#include "server/refusal.h"

namespace octavo::server {

using Json = formats::OrderedJson;

// The events that an API puts around an answer's own.
// NOLINTNEXTLINE(bugprone-exception-escape): making a null Json does not throw
struct StreamProtocol {
  std::vector<Json> opening;  // They come before all others, even before a keep-alive.
  Json keep_alive;            // If it is null, a comment is sent.
  bool has_sequence_numbers = false;
  bool is_json_lines = false;  // Each event is a line of JSON, and `keep_alive` is required.
  // The events that report an error. If it is unset, the error's body is the only one.
  std::function<std::vector<Json>(const Refusal&)> failure;
};

// One response's server-sent events. An object is named after its "type", if it has one, and a string is sent
// as it is. The network thread sends keep-alives while another thread sends the answer, so a mutex keeps the
// events in the order of their numbers.
class EventStream {
 public:
  EventStream(std::shared_ptr<http::Responder> responder, StreamProtocol protocol)
      : responder_(std::move(responder)), protocol_(std::move(protocol)) {}

  // Opens the stream, even if there are no events.
  void send(std::vector<Json> events);
  void send_keep_alive();

  void end(std::vector<Json> events);

  // Ends the stream with an error. If it has not been opened, this sends nothing and returns false, so the
  // error can have its own HTTP status.
  bool fail(const Refusal& refusal, const Json& body);

 private:
  void write(std::vector<Json> events);

  std::mutex mutex_;
  std::shared_ptr<http::Responder> responder_;
  StreamProtocol protocol_;
  bool is_open_ = false, has_ended_ = false;
  int sequence_number_ = 0;
};

}  // namespace octavo::server
