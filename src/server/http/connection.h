#pragma once

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/http/request_reader.h"
#include "server/http/response_writer.h"
#include "server/settings.h"

namespace octavo::server::http {

namespace asio = boost::asio;

// One client's socket. It reads a request, waits for the response, writes it, and reads the next request.
// Pending socket operations and the request's handler share its ownership. The Responder's methods may be
// called from any thread; all others run on the network thread.
class Connection final : public Responder, public std::enable_shared_from_this<Connection> {
 public:
  struct Context {
    asio::io_context& io;
    const Settings& settings;
    Handler handler;
    std::function<void(Connection&)> on_close;
  };

  Connection(asio::ip::tcp::socket socket, const Context& context);

  // Given a fault, it responds with that error without reading a request.
  void start(std::optional<Fault> fault);

  void close_when_idle();
  void cancel() { abandoned_.request_stop(); }

  void offer_stream(Headers headers, std::function<void()> on_silence) override;
  void write(std::string events) override;
  void end_stream() override;
  void respond(Response response) override;
  std::stop_token abandoned() const override { return abandoned_.get_token(); }

 private:
  enum class State {
    reading,    // The request is still arriving.
    answering,  // The handler has the request.
    answered,   // The rest of the response is in the outbox.
    lingering,  // The last response is sent, and input is discarded until the client closes.
    closed,
  };

  void await_request();
  void receive();
  void parse();
  void dispatch(bool is_complete);

  void post(std::function<void()> action);
  ResponseWriter writer() const;
  void send_events(const std::string& events);
  void schedule_keep_alive();
  void finish();
  void flush();
  void after_response();

  void set_deadline(double seconds);
  void time_out();
  void close();

  asio::ip::tcp::socket socket_;
  const Context& context_;
  asio::steady_timer deadline_, keep_alive_timer_;
  State state_ = State::reading;
  bool closes_after_response_ = false;
  bool request_is_complete_ = false;  // The current request was read to its end.
  std::stop_source abandoned_;

  std::array<char, 16384> received_{};
  bool is_receiving_ = false;
  std::string inbox_;  // Bytes that were received and are not yet parsed.
  std::optional<RequestReader> reader_;

  bool omits_body_ = false;
  Headers stream_headers_;
  std::function<void()> on_silence_;  // Set once the handler has offered a stream.
  bool is_streaming_ = false;
  std::string outbox_;   // Bytes that wait to be written.
  std::string sending_;  // Bytes of the write in progress.
};

}  // namespace octavo::server::http
