#include "engine/load/load_progress.h"

#include "base/fail.h"

namespace octavo::engine {
namespace {

void fail_after_stop_request(const Options& options) {
  if (options.cancel.stop_requested()) fail(ErrorKind::cancelled, "the load was cancelled");
}

}  // namespace

LoadProgress::LoadProgress(const Options& given) : given_(std::make_shared<Options>(given)), options_(given) {
  const auto wrap = [this](auto callback) {
    options_.*callback = [callback, weak = std::weak_ptr(given_)](const auto&... progress) {
      const std::shared_ptr<const Options> loading = weak.lock();
      if (!loading) return;
      if (const auto& report = (*loading).*callback) report(progress...);
      fail_after_stop_request(*loading);
    };
  };
  wrap(&Options::on_download);
  wrap(&Options::on_pack);
  wrap(&Options::on_calibrate);
  wrap(&Options::on_compile);
  fail_if_cancelled();
}

void LoadProgress::fail_if_cancelled() const { fail_after_stop_request(*given_); }

}  // namespace octavo::engine
