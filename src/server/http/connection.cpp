#include "server/http/connection.h"

#include <fmt/core.h>

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <utility>

#include "base/unicode.h"

namespace octavo::server::http {
namespace {

using ErrorCode = boost::system::error_code;

constexpr double kLingerSeconds = 5;
// A client that falls this far behind its stream is disconnected.
constexpr std::size_t kMaxUnreadBytes = std::size_t{64} << 20U;

asio::steady_timer::duration after(double seconds) {
  return std::chrono::duration_cast<asio::steady_timer::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

Connection::Connection(asio::ip::tcp::socket socket, const Context& context)
    : socket_(std::move(socket)), context_(context), deadline_(context.io), keep_alive_timer_(context.io) {}

void Connection::start(std::optional<Fault> fault) {
  ErrorCode ignored;
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  await_request();
  if (!fault) return;
  reader_->request.fault = std::move(fault);
  dispatch(/*is_complete=*/false);
}

void Connection::await_request() {
  state_ = State::reading;
  reader_.emplace(context_.settings.max_body_bytes());
  on_silence_ = nullptr;
  is_streaming_ = false;
  set_deadline(context_.settings.client_timeout_seconds);
  parse();
  receive();
}

// Reading goes on during the response, because that is how a disconnect is noticed.
void Connection::receive() {
  if (is_receiving_ || state_ == State::closed) return;
  is_receiving_ = true;
  socket_.async_read_some(asio::buffer(received_), [this, self = shared_from_this()](ErrorCode error,
                                                                                     std::size_t size) {
    is_receiving_ = false;
    if (error && state_ == State::answered) {
      closes_after_response_ = true;  // The client may have closed only its sending side.
      return;
    }
    if (error) return close();
    // Pipelined requests are buffered, up to the size limit of one request.
    closes_after_response_ |= state_ != State::reading && inbox_.size() > context_.settings.max_body_bytes() +
                                                                              RequestReader::kMaxHeaderBytes;
    if (state_ == State::reading || !closes_after_response_) inbox_.append(received_.data(), size);
    parse();
    receive();
  });
}

void Connection::parse() {
  using Progress = RequestReader::Progress;
  while (state_ == State::reading) {
    const Progress progress = reader_->read(inbox_);
    if (progress == Progress::needs_more) return;
    ErrorCode ignored;
    reader_->request.local_address = socket_.local_endpoint(ignored).address().to_string();
    if (progress != Progress::has_header || !context_.handler.wants_body(reader_->request))
      return dispatch(progress == Progress::complete);
    if (base::ascii_lower(reader_->request.header("expect").value_or("")) == "100-continue") {
      outbox_ += ResponseWriter::continue_response();
      flush();
    }
  }
}

void Connection::dispatch(bool is_complete) {
  state_ = State::answering;
  deadline_.expires_at(asio::steady_timer::time_point::max());
  closes_after_response_ |= !is_complete || !reader_->wants_keep_alive || !reader_->accepts_chunks;
  request_is_complete_ = is_complete;
  omits_body_ = reader_->request.method == "HEAD";
  context_.handler.handle(std::move(reader_->request), shared_from_this());
}

void Connection::post(std::function<void()> action) {
  asio::post(context_.io, [self = shared_from_this(), action = std::move(action)] {
    if (self->state_ == State::answering) action();
  });
}

void Connection::offer_stream(Headers headers, std::function<void()> on_silence) {
  post([this, headers = std::move(headers), on_silence = std::move(on_silence)] {
    stream_headers_ = headers;
    on_silence_ = on_silence;
    schedule_keep_alive();
  });
}

void Connection::write(std::string events) {
  post([this, events = std::move(events)] {
    send_events(events);
    schedule_keep_alive();
  });
}

void Connection::end_stream() {
  post([this] {
    send_events("");
    outbox_ += writer().stream_end();
    finish();
  });
}

void Connection::respond(Response response) {
  post([this, response = std::move(response)] {
    outbox_ += writer().whole(response);
    finish();
  });
}

ResponseWriter Connection::writer() const {
  return ResponseWriter(
      {.keep_alive = !closes_after_response_, .chunked = reader_->accepts_chunks, .omits_body = omits_body_});
}

void Connection::send_events(const std::string& events) {
  if (!std::exchange(is_streaming_, true)) outbox_ += writer().stream_header(stream_headers_);
  outbox_ += writer().stream_piece(events);
  if (outbox_.size() > kMaxUnreadBytes) return close();
  flush();
}

// Restarts the timer, so a keep-alive is sent only after a whole interval of silence.
void Connection::schedule_keep_alive() {
  if (state_ != State::answering) return;
  keep_alive_timer_.expires_after(after(context_.settings.keep_alive_seconds));
  keep_alive_timer_.async_wait([this, self = shared_from_this()](ErrorCode error) {
    if (!error && state_ == State::answering && on_silence_) on_silence_();
  });
}

void Connection::finish() {
  if (state_ == State::closed) return;
  state_ = State::answered;
  keep_alive_timer_.cancel();
  flush();
}

void Connection::flush() {
  if (!sending_.empty() || state_ == State::closed) return;
  if (outbox_.empty()) {
    if (state_ == State::answered) after_response();
    return;
  }
  sending_ = std::exchange(outbox_, {});
  if (state_ != State::reading) set_deadline(context_.settings.client_timeout_seconds);
  asio::async_write(socket_, asio::buffer(sending_),
                    [this, self = shared_from_this()](ErrorCode error, std::size_t) {
                      if (error) return close();
                      sending_.clear();
                      if (state_ == State::answering)
                        deadline_.expires_at(asio::steady_timer::time_point::max());
                      flush();
                    });
}

// Closing a socket with unread input resets the connection, and the client might lose the response. So the
// connection lingers if more input may come.
void Connection::after_response() {
  if (!closes_after_response_) return await_request();
  if (!is_receiving_ || (request_is_complete_ && inbox_.empty())) return close();
  state_ = State::lingering;
  ErrorCode ignored;
  socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  set_deadline(kLingerSeconds);
}

void Connection::set_deadline(double seconds) {
  deadline_.expires_after(after(seconds));
  deadline_.async_wait([this, self = shared_from_this()](ErrorCode error) {
    if (!error && deadline_.expiry() <= asio::steady_timer::clock_type::now()) time_out();
  });
}

void Connection::time_out() {
  if (state_ != State::reading || !reader_->has_begun()) return close();
  reader_->request.fault = {
      408, fmt::format("the request did not arrive within {} seconds (--client-timeout); send it again",
                       context_.settings.client_timeout_seconds)};
  dispatch(/*is_complete=*/false);
}

void Connection::close_when_idle() {
  closes_after_response_ = true;
  if (state_ == State::reading || state_ == State::lingering) close();
}

void Connection::close() {
  if (std::exchange(state_, State::closed) == State::closed) return;
  abandoned_.request_stop();
  deadline_.cancel();
  keep_alive_timer_.cancel();
  ErrorCode ignored;
  socket_.close(ignored);
  context_.on_close(*this);
}

}  // namespace octavo::server::http
