#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

// The interface between the HTTP layer and the rest of the server.
namespace octavo::server::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

// An error that the HTTP layer found, and the status to respond with.
struct Fault {
  int status;
  std::string message;
};

struct Request {
  // `name` is in lower case.
  std::optional<std::string_view> header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
      if (key == name) return value;
    }
    return std::nullopt;
  }

  std::string method;
  std::string path, query;  // The target's parts before and after its "?".
  Headers headers;
  std::string body;
  std::string local_address;   // The server's address that the client connected to.
  std::optional<Fault> fault;  // Set if the request could not be read completely.
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;
};

// Answers one request. Any thread may call it, and no call blocks. The last call must be `respond` or
// `end_stream`.
class Responder {
 public:
  virtual ~Responder() = default;

  // Allows the response to be a stream. Its header is sent with the first write, so an error before then
  // still gets its own HTTP status. The network thread calls `on_silence` after each interval without a
  // write.
  virtual void offer_stream(Headers headers, std::function<void()> on_silence) = 0;
  virtual void write(std::string events) = 0;
  virtual void end_stream() = 0;

  virtual void respond(Response response) = 0;  // Nothing may have been written before.

  // A stop is requested when the client disconnects, or when the server cancels its requests.
  virtual std::stop_token abandoned() const = 0;
};

// Both functions run on the single network thread, so they must not block.
struct Handler {
  // Sees the headers. If it returns false, `handle` gets the request at once, without its body.
  std::function<bool(const Request&)> wants_body;
  std::function<void(Request, std::shared_ptr<Responder>)> handle;
};

}  // namespace octavo::server::http
