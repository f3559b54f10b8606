#pragma once

#include <memory>

#include "engine/runtime.h"

namespace octavo::engine {

// A track in a runtime's cache, for as long as this lives. Its owner may read the tokens at any time outside
// a job, and touches the rest only with the lock.
class Lease {
 public:
  explicit Lease(std::shared_ptr<Runtime> runtime)
      : runtime_(std::move(runtime)), tenant_(runtime_->lock().scheduler.add_tenant()) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { runtime_->lock().scheduler.remove_tenant(tenant_); }

  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }
  Scheduler::TenantHandle tenant() const { return tenant_; }
  cache::Track& track() const { return tenant_->track; }

 private:
  std::shared_ptr<Runtime> runtime_;
  Scheduler::TenantHandle tenant_;
};

// Sets a flag of the lease's tenant or track, under the lock, for as long as it lives.
class Flagged {
 public:
  Flagged(const Lease& lease, bool& flag) : runtime_(*lease.runtime()), flag_(flag) { set(true); }
  Flagged(const Flagged&) = delete;
  Flagged& operator=(const Flagged&) = delete;
  ~Flagged() { set(false); }

 private:
  void set(bool value) const {
    const auto locked = runtime_.lock();
    flag_ = value;
  }

  Runtime& runtime_;
  bool& flag_;
};

}  // namespace octavo::engine
