#include "engine/load/cancellation.h"

#include "base/fail.h"

namespace octavo::engine {
namespace {

void throw_if_stopped(const std::stop_token& token) {
  if (token.stop_requested()) fail(ErrorKind::cancelled, "the load was cancelled");
}

template <class... Arguments>
void add_check(std::function<void(Arguments...)>& callback, std::stop_token token) {
  callback = [given = std::move(callback), token = std::move(token)](Arguments... arguments) {
    if (given) given(arguments...);
    throw_if_stopped(token);
  };
}

}  // namespace

LoadCancellation::LoadCancellation(const Options& given)
    : forward_(given.cancel, [this] { stopped_.request_stop(); }), options_(given) {
  add_check(options_.on_download, stopped_.get_token());
  add_check(options_.on_pack, stopped_.get_token());
  add_check(options_.on_calibrate, stopped_.get_token());
  add_check(options_.on_compile, stopped_.get_token());
  check();
}

void LoadCancellation::check() const { throw_if_stopped(stopped_.get_token()); }

}  // namespace octavo::engine
