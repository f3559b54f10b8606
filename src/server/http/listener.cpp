#include "server/http/listener.h"

#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/signal_set.hpp>
#include <list>
#include <set>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/signals.h"
#include "base/text_file.h"
#include "server/http/connection.h"

namespace octavo::server::http {

using asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr auto kAcceptRetryDelay = std::chrono::milliseconds(100);

struct Listener::Impl {
  struct Socket {
    explicit Socket(asio::io_context& io) : acceptor(io), retry_timer(io) {}

    tcp::acceptor acceptor;
    asio::steady_timer retry_timer;
  };

  explicit Impl(const Settings& settings)
      : context{io, settings, {}, [this](Connection& closed) { forget(closed); }} {}

  void bind(const std::string& host, bool is_one_of_several) {
    ErrorCode error;
    const auto address = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
    if (error) {
      fail(ErrorKind::invalid_argument,
           "--host is '{}', but must be an address of this machine, such as 127.0.0.1, ::1 or 0.0.0.0",
           base::printable(host));
    }
    // With --port 0, all the addresses get the port that the first one got.
    const int port =
        sockets.empty() ? context.settings.port : sockets.front().acceptor.local_endpoint().port();
    const tcp::endpoint endpoint(address, port);
    tcp::acceptor& acceptor = sockets.emplace_back(io).acceptor;
    acceptor.open(endpoint.protocol(), error);
#ifndef BOOST_ASIO_WINDOWS  // There a closed port is free at once, and this option would take one that is in
                            // use.
    if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
#endif
    if (!error && is_one_of_several && address.is_v6()) acceptor.set_option(asio::ip::v6_only(true), error);
    if (!error) acceptor.bind(endpoint, error);
    if (error) {
      fail(ErrorKind::network, "cannot listen on {} port {}: {}; choose another --port or --host", host, port,
           error.message());
    }
  }

  bool is_accepting() const { return sockets.front().acceptor.is_open(); }

  void accept(Socket& listening) {
    listening.acceptor.async_accept([this, &listening](ErrorCode error, tcp::socket socket) {
      if (!is_accepting()) return;
      if (!error) {
        admit(std::move(socket));
        return accept(listening);
      }
      // The process is probably out of file descriptors, so retrying at once would spin.
      listening.retry_timer.expires_after(kAcceptRetryDelay);
      listening.retry_timer.async_wait([this, &listening](ErrorCode) { accept(listening); });
    });
  }

  void admit(tcp::socket socket) {
    std::optional<Fault> fault;
    if (const int limit = context.settings.max_connections; std::ssize(connections) >= limit)
      fault = {429,
               fmt::format("the server has {} connections (--max-connections); try again shortly", limit)};
    const auto connection = std::make_shared<Connection>(std::move(socket), context);
    connections.insert(connection);
    connection->start(std::move(fault));
  }

  void forget(Connection& closed) {
    connections.erase(closed.shared_from_this());
    if (!is_accepting() && connections.empty()) io.stop();
  }

  void await_signal() {
    signals.async_wait([this](ErrorCode error, int) {
      if (error) return;
      const bool is_first = is_accepting();
      context.settings.log(
          is_first ? "stopping when the requests in progress are answered; a second signal cancels them"
                   : "cancelling the requests in progress");
      for (Socket& socket : sockets) socket.acceptor.close(error);
      for (const auto& connection : std::set(connections)) {  // A copy, because closing erases from the set.
        if (is_first) {
          connection->close_when_idle();
        } else {
          connection->cancel();
        }
      }
      if (connections.empty()) return io.stop();
      await_signal();
    });
  }

  asio::io_context io{1};
  Connection::Context context;
  std::list<Socket> sockets;
  asio::signal_set signals{io};
  std::set<std::shared_ptr<Connection>> connections;
};

Listener::Listener(const Settings& settings) : impl_(std::make_unique<Impl>(settings)) {
  const std::vector<std::string> hosts = base::split_list(settings.hosts);
  for (const std::string& host : hosts.empty() ? std::vector{settings.hosts} : hosts)
    impl_->bind(host, hosts.size() > 1);
}

Listener::~Listener() = default;

std::string Listener::url() const {
  const tcp::endpoint endpoint = impl_->sockets.front().acceptor.local_endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                     endpoint.port());
}

bool Listener::is_loopback() const {
  return std::ranges::all_of(impl_->sockets, [](const Impl::Socket& socket) {
    return socket.acceptor.local_endpoint().address().is_loopback();
  });
}

void Listener::run(Handler handler, const std::function<void()>& on_ready) {
  for (Impl::Socket& socket : impl_->sockets) {
    ErrorCode error;
    socket.acceptor.listen(asio::socket_base::max_listen_connections, error);
    if (error)
      fail(ErrorKind::network, "cannot listen on {}: {}; choose another --port", url(), error.message());
    impl_->accept(socket);
  }
  impl_->context.handler = std::move(handler);
  for (const int signal : base::stop_signals()) impl_->signals.add(signal);
  impl_->await_signal();
  on_ready();
  impl_->io.run();
}

}  // namespace octavo::server::http
