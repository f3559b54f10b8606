#pragma once

#include "server/api/catalog.h"

namespace octavo::server::api {

// Divides the server's memory budget. A model's share depends on nothing but that model, so its context is
// the same whatever else is loaded.
class MemoryPlan {
 public:
  struct Share {
    Options options;      // To load the model with.
    std::uint64_t bytes;  // An estimate of its weights, and its KV cache.
  };

  explicit MemoryPlan(const Settings& settings);

  std::uint64_t budget() const { return budget_; }
  Share share_of(const Listing& listing) const;  // Refuses a model that does not fit in --memory.

 private:
  const Settings& settings_;
  std::uint64_t budget_;
};

}  // namespace octavo::server::api
