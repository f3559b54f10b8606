#include "formats/hub/retry.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/fail.h"

namespace octavo::hub {
namespace {

constexpr int kMaxRetries = 5;  // As in huggingface_hub.
constexpr std::chrono::milliseconds kFirstWait(500);
constexpr std::chrono::minutes kLongestWait(10);  // The hub's rate limits are for windows of five minutes.
constexpr std::chrono::milliseconds kBetweenReports(100);

}  // namespace

Retries::Retries(std::string subject, DownloadCallback on_download)
    : subject_(std::move(subject)), on_download_(std::move(on_download)) {}

void Retries::wait_after(const TransientError& error) {
  if (failures_ == kMaxRetries) throw Error(error.kind(), error.what());
  const std::chrono::milliseconds wait =
      error.requested_wait ? *error.requested_wait : kFirstWait * (1 << failures_);
  const double seconds = std::chrono::duration<double>(wait).count();
  if (wait > kLongestWait)
    fail(ErrorKind::network, "{}; try again in {:.0f} s, as it asks", error.cause, seconds);
  ++failures_;
  const DownloadProgress report{.file = subject_,
                                .retry_reason = fmt::format("{}; retry {} of {} in {:g} s", error.cause,
                                                            failures_, kMaxRetries, seconds)};
  const auto end = std::chrono::steady_clock::now() + wait;
  do {
    if (on_download_) on_download_(report);
    std::this_thread::sleep_until(std::min(end, std::chrono::steady_clock::now() + kBetweenReports));
  } while (std::chrono::steady_clock::now() < end);
}

}  // namespace octavo::hub
