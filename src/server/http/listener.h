#pragma once

#include <memory>

#include "server/http/exchange.h"
#include "server/settings.h"

namespace octavo::server::http {

// The listening sockets and their connections. It must outlive every Responder that it gives out.
class Listener {
 public:
  // Binds the addresses at once, so that a busy port is reported before a model loads. `settings` must
  // outlive it.
  explicit Listener(const Settings& settings);
  ~Listener();

  std::string url() const;  // Of the first address.
  bool is_loopback() const;

  // Serves on this thread. After SIGTERM or SIGINT it accepts no more requests, and returns once those in
  // progress are answered. A second signal cancels them.
  void run(Handler handler, const std::function<void()>& on_ready);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace octavo::server::http
