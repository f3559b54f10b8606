#include "server/http/request_reader.h"

#include <fmt/core.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <stdexcept>

#include "base/unicode.h"

namespace octavo::server::http {

namespace beast = boost::beast::http;

struct RequestReader::Parser : beast::request_parser<beast::string_body> {};

RequestReader::RequestReader(std::size_t max_body_bytes)
    : parser_(std::make_unique<Parser>()), max_body_bytes_(max_body_bytes) {
  parser_->header_limit(kMaxHeaderBytes);
  parser_->body_limit(max_body_bytes);
}

RequestReader::~RequestReader() = default;

bool RequestReader::has_begun() const { return parser_->got_some(); }

void RequestReader::copy_header() {
  const auto& header = parser_->get();
  request.method = std::string(header.method_string());
  request.path = std::string(header.target().substr(0, header.target().find('?')));
  request.query =
      std::string(header.target().substr(std::min(request.path.size() + 1, header.target().size())));
  request.headers.clear();
  for (const auto& field : header)
    request.headers.emplace_back(base::ascii_lower(std::string(field.name_string())), field.value());
  wants_keep_alive = header.keep_alive();
  accepts_chunks = header.version() >= 11;
}

RequestReader::Progress RequestReader::refuse(int status, std::string message) {
  copy_header();
  request.fault = {status, std::move(message)};
  return Progress::failed;
}

RequestReader::Progress RequestReader::read(std::string& bytes) {
  const bool had_header = parser_->is_header_done();
  boost::system::error_code error;
  std::size_t used = 0;
  // Some clients send an empty line after a body.
  if (!has_begun()) bytes.erase(0, bytes.find_first_not_of("\r\n"));
  try {
    while (used < bytes.size() && !error && !parser_->is_done() && parser_->is_header_done() == had_header)
      used += parser_->put(boost::asio::buffer(bytes) + used, error);
  } catch (const std::length_error&) {
    error = beast::error::header_limit;  // Beast throws for a long trailer, which its limit does not cover.
  }
  bytes.erase(0, used);

  if (error == beast::error::body_limit) {
    return refuse(
        413,
        fmt::format(
            "the body is larger than {} bytes; send less, or start the server with a higher --max-body-mb",
            max_body_bytes_));
  }
  // Beast does not limit the size of a chunk's header, so the second condition does.
  if (error == beast::error::header_limit ||
      (error == beast::error::need_more && bytes.size() > kMaxHeaderBytes))
    return refuse(431, fmt::format("the headers are larger than {} bytes; send fewer", kMaxHeaderBytes));
  if (error && error != beast::error::need_more)
    return refuse(400,
                  fmt::format("this is not HTTP/1.1 ({}); note that the server has no TLS", error.message()));

  if (parser_->is_header_done() && !had_header) copy_header();
  if (!parser_->is_done())
    return parser_->is_header_done() && !had_header ? Progress::has_header : Progress::needs_more;
  request.body = std::move(parser_->get().body());
  return Progress::complete;
}

}  // namespace octavo::server::http
