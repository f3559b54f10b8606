#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "server/api/memory_plan.h"
#include "server/api/model.h"

namespace octavo::server::api {

// How long a model stays loaded after a request. A negative time is for ever, and no time is the server's
// own.
using Stay = std::optional<std::chrono::duration<double>>;

// The loaded models. They share one memory budget, and one is unloaded when it has been idle for its time, or
// when another needs its room. Any thread may call it.
class Library {
 public:
  // A model is not unloaded while it has a lease. No lease may outlive the library.
  using Lease = std::shared_ptr<const Model>;

  struct Status {
    ListingPtr listing;
    std::uint64_t bytes;  // Its weights, and the most that its KV cache may take.
    int context;
    CacheUse cache;
    Stay time_left;  // Unset if it stays for ever.
  };

  explicit Library(const Settings& settings);

  Lease lease_if_loaded(const ListingPtr& listing, Stay stay);

  // Loads the model if need be, and waits for running requests if it needs their room. Null after a stop
  // request.
  Lease lease(const ListingPtr& listing, Stay stay, const std::stop_token& cancel = {});

  void unload_when_idle(const ListingPtr& listing);

  std::vector<Status> loaded();  // It never waits for a load.

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Slot {
    bool is_idle() const { return model && leases == 0; }
    std::optional<base::Clock::time_point> expiry() const;  // Only an idle model has one.

    ListingPtr listing;
    std::unique_ptr<Model> model;  // Null while it is being unloaded.
    std::uint64_t bytes = 0;
    int leases = 0;
    bool must_leave = false;  // Another model waits for its room, so it takes no later requests.
    Stay stay;
    base::Clock::time_point loaded = base::Clock::now(), used = loaded;
  };

  Lease take(const ListingPtr& listing, Stay stay, base::Clock::time_point arrival);
  Slot load(Lock& lock, const ListingPtr& listing, const std::stop_token& cancel);
  bool make_room(Lock& lock, std::uint64_t bytes, const std::stop_token& cancel);
  void unload(Lock& lock, std::list<Slot>::iterator slot, std::string_view reason);
  void unload_expired(Lock& lock);
  void watch_expiries(const std::stop_token& stop);

  const Settings& settings_;
  const MemoryPlan memory_;
  ItemStore items_;
  std::mutex mutex_;  // It is not held while a model loads or unloads.
  std::condition_variable_any changed_;
  std::list<Slot> slots_;
  bool is_loading_ = false;
  std::uint64_t releases_ = 0;  // Each may bring an expiry forward.
  std::jthread watcher_;
};

}  // namespace octavo::server::api
