#pragma once

#include <string>
#include <string_view>

#include "server/http/exchange.h"

namespace octavo::server::http {

// Serialises the response to one request with Beast. Each method returns the bytes to send.
class ResponseWriter {
 public:
  struct Framing {
    bool keep_alive = false;
    bool chunked = false;     // Without chunks, closing the connection marks the end of a stream.
    bool omits_body = false;  // The request's method was HEAD.
  };

  explicit ResponseWriter(Framing framing) : framing_(framing) {}

  // The interim response that tells a client to send its body.
  static std::string continue_response();

  std::string whole(const Response& response) const;

  std::string stream_header(const Headers& headers) const;
  std::string stream_piece(std::string_view bytes) const;
  std::string stream_end() const;

 private:
  Framing framing_;
};

}  // namespace octavo::server::http
