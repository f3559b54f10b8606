#include "server/http/request_reader.h"

#include <fmt/core.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/unicode.h"

namespace octavo::server::http {

namespace beast = boost::beast::http;

struct RequestReader::Parser : beast::request_parser<beast::string_body> {};

RequestReader::RequestReader(std::size_t max_body_bytes)
    : parser_(std::make_unique<Parser>()), max_body_bytes_(max_body_bytes) {
  parser_->header_limit(kMaxHeadBytes);
  parser_->body_limit(max_body_bytes);
}

RequestReader::~RequestReader() = default;

bool RequestReader::has_begun() const { return parser_->got_some(); }

void RequestReader::take_head() {
  const auto& head = parser_->get();
  request.method = std::string(head.method_string());
  request.path = std::string(head.target().substr(0, head.target().find('?')));
  request.headers.clear();
  for (const auto& field : head)
    request.headers.emplace_back(base::ascii_lower(std::string(field.name_string())), field.value());
  keeps_alive = head.keep_alive();
  takes_chunks = head.version() >= 11;
}

RequestReader::Progress RequestReader::refuse(int status, std::string message) {
  take_head();
  request.fault = {status, std::move(message)};
  return Progress::failed;
}

RequestReader::Progress RequestReader::read(std::string& bytes) {
  const bool had_head = parser_->is_header_done();
  boost::system::error_code error;
  std::size_t used = 0;
  while (used < bytes.size() && !error && !parser_->is_done() && parser_->is_header_done() == had_head)
    used += parser_->put(boost::asio::buffer(bytes) + used, error);
  bytes.erase(0, used);

  if (error == beast::error::body_limit) {
    return refuse(
        413,
        fmt::format(
            "the body is larger than {} bytes; send less, or start the server with a higher --max-body-mb",
            max_body_bytes_));
  }
  // The second is for a chunk's header that never ends.
  if (error == beast::error::header_limit ||
      (error == beast::error::need_more && bytes.size() > kMaxHeadBytes))
    return refuse(431, fmt::format("the headers are larger than {} bytes; send fewer", kMaxHeadBytes));
  if (error && error != beast::error::need_more)
    return refuse(400,
                  fmt::format("this is not HTTP/1.1 ({}); note that the server has no TLS", error.message()));

  if (parser_->is_header_done() && !had_head) take_head();
  if (!parser_->is_done())
    return parser_->is_header_done() && !had_head ? Progress::has_head : Progress::needs_more;
  request.body = std::move(parser_->get().body());
  return Progress::has_all;
}

}  // namespace octavo::server::http
