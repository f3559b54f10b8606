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
  kv::Track& track() const { return tenant_->track; }

 private:
  std::shared_ptr<Runtime> runtime_;
  Scheduler::TenantHandle tenant_;
};

// While it lives, the track keeps the pages that it has.
class Pin {
 public:
  explicit Pin(const Lease& lease) : lease_(lease) { set(true); }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() { set(false); }

 private:
  void set(bool pinned) const {
    const auto locked = lease_.runtime()->lock();
    lease_.tenant()->pinned = pinned;
  }

  const Lease& lease_;
};

}  // namespace octavo::engine
