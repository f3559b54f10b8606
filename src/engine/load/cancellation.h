#pragma once

#include "octavo/options.h"

namespace octavo::engine {

// Makes a load's progress callbacks throw after a stop request on Options::cancel. Some of them outlive the
// load, so that request counts only while this lives.
class LoadCancellation {
 public:
  explicit LoadCancellation(const Options& given);

  const Options& options() const { return options_; }
  void check() const;

 private:
  std::stop_source stopped_;
  std::stop_callback<std::function<void()>> forward_;
  Options options_;
};

}  // namespace octavo::engine
