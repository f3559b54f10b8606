#include "server/http/response_writer.h"

#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/message.hpp>

namespace octavo::server::http {
namespace {

using boost::beast::buffers_to_string;
using ResponseHeader = boost::beast::http::response<boost::beast::http::empty_body>;

ResponseHeader make_header(int status, const Headers& headers, bool keep_alive) {
  ResponseHeader header;
  header.result(status);
  for (const auto& [name, value] : headers) header.insert(name, value);
  header.keep_alive(keep_alive);
  return header;
}

std::string serialise(const ResponseHeader& header) {
  const ResponseHeader::fields_type::writer writer(header, header.version(), header.result_int());
  return buffers_to_string(writer.get());
}

}  // namespace

std::string ResponseWriter::continue_response() {
  ResponseHeader header;
  header.result(boost::beast::http::status::continue_);
  return serialise(header);
}

std::string ResponseWriter::whole(const Response& response) const {
  ResponseHeader header = make_header(response.status, response.headers, framing_.keep_alive);
  if (header.result() != boost::beast::http::status::no_content) header.content_length(response.body.size());
  return framing_.omits_body ? serialise(header) : serialise(header) + response.body;
}

std::string ResponseWriter::stream_header(const Headers& headers) const {
  ResponseHeader header = make_header(200, headers, framing_.keep_alive);
  header.chunked(framing_.chunked);
  return serialise(header);
}

std::string ResponseWriter::stream_piece(std::string_view bytes) const {
  if (!framing_.chunked || bytes.empty()) return std::string(bytes);  // An empty chunk would end the stream.
  return buffers_to_string(
      boost::beast::http::make_chunk(boost::asio::const_buffer(bytes.data(), bytes.size())));
}

std::string ResponseWriter::stream_end() const {
  return framing_.chunked ? buffers_to_string(boost::beast::http::make_chunk_last()) : "";
}

}  // namespace octavo::server::http
