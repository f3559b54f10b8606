#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

// What passes between HTTP and the rest of the server.
namespace octavo::server::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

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
  std::string path;  // without the query
  Headers headers;
  std::string body;
  std::string local_address;   // that the client connected to
  std::optional<Fault> fault;  // why it could not be read whole
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;
};

// Answers one request. Any thread may call it, and no call blocks. `respond` or `end_stream` comes last.
class Responder {
 public:
  virtual ~Responder() = default;

  // From now on the answer may be server-sent events. Their header goes out with the first write or the first
  // keep-alive, so a failure before then still gets its own status.
  virtual void offer_stream(Headers headers) = 0;
  virtual void write(std::string events) = 0;
  virtual void end_stream() = 0;

  // If the stream has begun, `as_event` ends it instead.
  virtual void respond(Response response, std::string as_event) = 0;

  // Stops when the client has gone, or the server must.
  virtual std::stop_token abandoned() const = 0;
};

// Both run on the one network thread, so they must not block.
struct Handler {
  std::function<bool(const Request&)> wants_body;  // if not, `handle` gets the request without it
  std::function<void(Request, std::shared_ptr<Responder>)> handle;
};

}  // namespace octavo::server::http
