#pragma once

#include "octavo/options.h"

namespace octavo::engine {

// Gives a load progress callbacks that throw after a stop request on Options::cancel. Backends keep them for
// work that comes later, such as packing a picture tower, so they do nothing once this is gone.
class LoadProgress {
 public:
  explicit LoadProgress(const Options& given);

  const Options& options() const { return options_; }
  void fail_if_cancelled() const;

 private:
  std::shared_ptr<const Options> given_;
  Options options_;
};

}  // namespace octavo::engine
