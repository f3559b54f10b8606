#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "octavo/error.h"
#include "octavo/options.h"

namespace octavo::hub {

// A failure after which the same request may succeed: a broken connection, or a status of 408, 429 or 5xx.
class TransientError : public Error {
 public:
  TransientError(const std::string& what_failed, const std::string& remedy,
                 std::optional<std::chrono::seconds> wait = {})
      : Error(Kind::network, what_failed + "; " + remedy), cause(what_failed), requested_wait(wait) {}

  std::string cause;
  std::optional<std::chrono::seconds> requested_wait;
};

// Counts the failures of one request, and waits between its attempts.
class Retries {
 public:
  // `on_download` hears of each wait, under the name `subject`, and may throw to end it.
  Retries(std::string subject, DownloadCallback on_download);

  // Waits for as long as the server asked, or else for twice as long as the last time. Throws if the retries
  // are used up, or if the server asks for more than ten minutes.
  void wait_after(const TransientError& error);

  void start_again() { failures_ = 0; }  // For when an attempt made progress.

  template <class Attempt>
  auto run(const Attempt& attempt) {
    for (;;) {
      try {
        return attempt();
      } catch (const TransientError& error) {
        wait_after(error);
      }
    }
  }

 private:
  std::string subject_;
  DownloadCallback on_download_;
  int failures_ = 0;
};

}  // namespace octavo::hub
