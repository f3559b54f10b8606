#include "server/http/listener.h"

#include <boost/asio/signal_set.hpp>
#include <set>

#include "base/fail.h"
#include "base/os/signals.h"
#include "base/text_file.h"
#include "server/http/connection.h"

namespace octavo::server::http {

using asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr auto kAcceptRetryDelay = std::chrono::milliseconds(100);

struct Listener::Impl {
  explicit Impl(const Settings& settings)
      : context{io, settings, {}, [this](Connection& closed) { forget(closed); }} {}

  void accept() {
    acceptor.async_accept([this](ErrorCode error, tcp::socket socket) {
      if (!acceptor.is_open()) return;
      if (!error) {
        admit(std::move(socket));
        return accept();
      }
      // The process is probably out of file descriptors, so retrying at once would spin.
      retry_timer.expires_after(kAcceptRetryDelay);
      retry_timer.async_wait([this](ErrorCode) { accept(); });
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
    if (!acceptor.is_open() && connections.empty()) io.stop();
  }

  void await_signal() {
    signals.async_wait([this](ErrorCode error, int) {
      if (error) return;
      const bool is_first = acceptor.is_open();
      context.settings.log(
          is_first ? "stopping when the requests in progress are answered; a second signal cancels them"
                   : "cancelling the requests in progress");
      acceptor.close(error);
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
  tcp::acceptor acceptor{io};
  asio::steady_timer retry_timer{io};
  asio::signal_set signals{io};
  std::set<std::shared_ptr<Connection>> connections;
};

Listener::Listener(const Settings& settings) : impl_(std::make_unique<Impl>(settings)) {
  ErrorCode error;
  const auto address =
      asio::ip::make_address(settings.host == "localhost" ? "127.0.0.1" : settings.host, error);
  if (error) {
    fail(ErrorKind::invalid_argument,
         "--host is '{}', but must be an address of this machine, such as 127.0.0.1, ::1 or 0.0.0.0",
         base::printable(settings.host));
  }
  const tcp::endpoint endpoint(address, settings.port);
  tcp::acceptor& acceptor = impl_->acceptor;
  acceptor.open(endpoint.protocol(), error);
  if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
  if (!error) acceptor.bind(endpoint, error);
  if (error) {
    fail(ErrorKind::network, "cannot listen on {} port {}: {}; choose another --port or --host",
         settings.host, settings.port, error.message());
  }
}

Listener::~Listener() = default;

std::string Listener::url() const {
  const tcp::endpoint endpoint = impl_->acceptor.local_endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                     endpoint.port());
}

bool Listener::is_loopback() const { return impl_->acceptor.local_endpoint().address().is_loopback(); }

void Listener::run(Handler handler, const std::function<void()>& on_ready) {
  ErrorCode error;
  impl_->acceptor.listen(asio::socket_base::max_listen_connections, error);
  if (error)
    fail(ErrorKind::network, "cannot listen on {}: {}; choose another --port", url(), error.message());
  impl_->context.handler = std::move(handler);
  for (const int signal : base::stop_signals()) impl_->signals.add(signal);
  impl_->await_signal();
  impl_->accept();
  on_ready();
  impl_->io.run();
}

}  // namespace octavo::server::http
