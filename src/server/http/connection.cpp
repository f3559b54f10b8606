#include "server/http/connection.h"

#include <fmt/core.h>

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/status.hpp>
#include <utility>

#include "base/unicode.h"

namespace octavo::server::http {
namespace {

using ErrorCode = boost::system::error_code;

constexpr double kLingerSeconds = 5;
constexpr std::size_t kMaxUnreadBytes = std::size_t{64} << 20U;  // of a stream whose client falls behind

asio::steady_timer::duration after(double seconds) {
  return std::chrono::duration_cast<asio::steady_timer::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

Connection::Connection(asio::ip::tcp::socket socket, const Context& context)
    : socket_(std::move(socket)), context_(context), deadline_(context.io), keep_alive_(context.io) {}

void Connection::start(std::optional<Fault> fault) {
  ErrorCode ignored;
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  await_request();
  if (!fault) return;
  reader_->request.fault = std::move(fault);
  hand_over(false);
}

void Connection::await_request() {
  state_ = State::reading;
  reader_.emplace(context_.settings.max_body_bytes());
  offered_.reset();
  is_streaming_ = false;
  set_deadline(context_.settings.client_timeout_seconds);
  parse();
  receive();
}

// It reads while it answers too: that is how it sees a hang-up.
void Connection::receive() {
  if (is_receiving_ || state_ == State::closed) return;
  is_receiving_ = true;
  socket_.async_read_some(
      asio::buffer(received_), [this, self = shared_from_this()](ErrorCode error, std::size_t size) {
        is_receiving_ = false;
        if (error && state_ == State::answered) is_last_ = true;  // it may still be listening
        if (error) return state_ == State::answered ? void() : close();
        // What is sent ahead of an answer is kept, up to one more request.
        is_last_ |= state_ != State::reading &&
                    inbox_.size() > context_.settings.max_body_bytes() + RequestReader::kMaxHeadBytes;
        if (state_ == State::reading || !is_last_) inbox_.append(received_.data(), size);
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
    if (progress != Progress::has_head || !context_.handler.wants_body(reader_->request))
      return hand_over(progress == Progress::has_all);
    if (base::ascii_lower(reader_->request.header("expect").value_or("")) == "100-continue") {
      outbox_ += "HTTP/1.1 100 Continue\r\n\r\n";
      flush();
    }
  }
}

void Connection::hand_over(bool is_whole) {
  state_ = State::answering;
  deadline_.expires_at(asio::steady_timer::time_point::max());
  is_last_ |= !is_whole || !reader_->keeps_alive || !reader_->takes_chunks;
  expects_no_more_ = is_whole;
  omits_body_ = reader_->request.method == "HEAD";
  context_.handler.handle(std::move(reader_->request), shared_from_this());
}

void Connection::post(std::function<void()> action) {
  asio::post(context_.io, [self = shared_from_this(), action = std::move(action)] {
    if (self->state_ == State::answering) action();
  });
}

void Connection::offer_stream(Headers headers) {
  post([this, headers = std::move(headers)] {
    offered_ = headers;
    send_keep_alives();
  });
}

void Connection::write(std::string events) {
  post([this, events = std::move(events)] {
    send_events(events);
    send_keep_alives();
  });
}

void Connection::end_stream() {
  post([this] { finish_stream(); });
}

void Connection::respond(Response response, std::string as_event) {
  post([this, response = std::move(response), as_event = std::move(as_event)] {
    if (is_streaming_) {
      send_events(as_event);
      return finish_stream();
    }
    send_head(response.status, response.headers,
              response.status == 204 ? "" : fmt::format("Content-Length: {}\r\n", response.body.size()));
    if (!omits_body_) outbox_ += response.body;
    finish();
  });
}

void Connection::send_head(int status, const Headers& headers, const std::string& framing) {
  const auto reason = obsolete_reason(static_cast<boost::beast::http::status>(status));
  outbox_ += fmt::format("HTTP/1.1 {} {}\r\n", status, std::string(reason));
  for (const auto& [name, value] : headers) outbox_ += fmt::format("{}: {}\r\n", name, value);
  outbox_ += fmt::format("{}{}\r\n", framing, is_last_ ? "Connection: close\r\n" : "");
}

void Connection::send_events(const std::string& events) {
  if (!std::exchange(is_streaming_, true))
    send_head(200, *offered_, reader_->takes_chunks ? "Transfer-Encoding: chunked\r\n" : "");
  outbox_ += reader_->takes_chunks ? fmt::format("{:x}\r\n{}\r\n", events.size(), events) : events;
  outbox_.size() > kMaxUnreadBytes ? close() : flush();
}

// Each call puts the next one off.
void Connection::send_keep_alives() {
  if (state_ != State::answering) return;
  keep_alive_.expires_after(after(context_.settings.keep_alive_seconds));
  keep_alive_.async_wait([this, self = shared_from_this()](ErrorCode error) {
    if (error || state_ != State::answering || !offered_) return;
    send_events(": keep-alive\n\n");
    send_keep_alives();
  });
}

void Connection::finish_stream() {
  if (reader_->takes_chunks) outbox_ += "0\r\n\r\n";
  finish();
}

void Connection::finish() {
  if (state_ == State::closed) return;
  state_ = State::answered;
  keep_alive_.cancel();
  flush();
}

void Connection::flush() {
  if (!sending_.empty() || state_ == State::closed) return;
  if (outbox_.empty()) return state_ == State::answered ? after_answer() : void();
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

// Closing with bytes unread would reset the connection, and the client might never see the answer.
void Connection::after_answer() {
  if (!is_last_) return await_request();
  if (!is_receiving_ || (expects_no_more_ && inbox_.empty())) return close();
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
  hand_over(false);
}

void Connection::close_when_idle() {
  is_last_ = true;
  if (state_ == State::reading || state_ == State::lingering) close();
}

void Connection::close() {
  if (std::exchange(state_, State::closed) == State::closed) return;
  abandoned_.request_stop();
  deadline_.cancel();
  keep_alive_.cancel();
  ErrorCode ignored;
  socket_.close(ignored);
  context_.on_close(*this);
}

}  // namespace octavo::server::http
