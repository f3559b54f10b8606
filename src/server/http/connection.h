#pragma once

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/http/request_reader.h"
#include "server/settings.h"

namespace octavo::server::http {

namespace asio = boost::asio;

// One client: it reads a request, waits for the answer, writes it and begins again. Pending operations and
// the request's handler keep it alive. All but the Responder's calls run on the network thread.
class Connection final : public Responder, public std::enable_shared_from_this<Connection> {
 public:
  struct Context {
    asio::io_context& io;
    const Settings& settings;
    Handler handler;
    std::function<void(Connection&)> on_close;
  };

  Connection(asio::ip::tcp::socket socket, const Context& context);

  // With a fault, it answers with that at once.
  void start(std::optional<Fault> fault);

  void close_when_idle();
  void cancel() { abandoned_.request_stop(); }

  void offer_stream(Headers headers) override;
  void write(std::string events) override;
  void end_stream() override;
  void respond(Response response, std::string as_event) override;
  std::stop_token abandoned() const override { return abandoned_.get_token(); }

 private:
  enum class State { reading, answering, answered, lingering, closed };

  void await_request();
  void receive();
  void parse();
  void hand_over(bool is_whole);

  void post(std::function<void()> action);
  void send_head(int status, const Headers& headers, const std::string& framing);
  void send_events(const std::string& events);
  void send_keep_alives();
  void finish_stream();
  void finish();
  void flush();
  void after_answer();

  void set_deadline(double seconds);
  void time_out();
  void close();

  asio::ip::tcp::socket socket_;
  const Context& context_;
  asio::steady_timer deadline_, keep_alive_;
  State state_ = State::reading;
  bool is_last_ = false;          // no request follows this one
  bool expects_no_more_ = false;  // of this one
  std::stop_source abandoned_;

  std::array<char, 16384> received_{};
  bool is_receiving_ = false;
  std::string inbox_;  // received and not yet parsed
  std::optional<RequestReader> reader_;

  bool omits_body_ = false;
  std::optional<Headers> offered_;  // a stream's
  bool is_streaming_ = false;
  std::string outbox_, sending_;
};

}  // namespace octavo::server::http
