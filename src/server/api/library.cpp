#include "server/api/library.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>

#include "base/os/memory.h"

namespace octavo::server::api {
namespace {

using base::Clock;

constexpr std::chrono::hours kLongestStay(24 * 365);  // Any longer one is for ever.

bool is_for_ever(const Stay& stay) { return !stay || stay->count() < 0 || *stay > kLongestStay; }

// A failed load is never the request's fault. The client's message leaves out the model's private folders.
Engine load_engine(const Listing& listing, const Options& options, const Settings& settings) {
  try {
    return Engine(listing.source, options);
  } catch (const Error& error) {
    if (!settings.has_several_models()) throw;
    settings.log(fmt::format("cannot load {}: {}", listing.name, error.what()));
    const std::string folder = std::filesystem::path(listing.summary.path).remove_filename().string();
    const std::string cause = boost::erase_all_copy(std::string(error.what()), folder);
    throw Refusal(error.kind() == Error::Kind::out_of_memory ? 503 : 500,
                  fmt::format("cannot load {}: {}", listing.name, cause));
  }
}

}  // namespace

std::optional<Clock::time_point> Library::Slot::expiry() const {
  if (!is_idle() || is_for_ever(stay)) return std::nullopt;
  return used + std::chrono::duration_cast<Clock::duration>(*stay);
}

Library::Library(const Settings& settings)
    : settings_(settings),
      memory_(settings),
      watcher_([this](const std::stop_token& stop) { watch_expiries(stop); }) {
  if (settings.has_several_models())
    settings.log(
        fmt::format("the models share {} of memory (--memory)", base::format_bytes(memory_.budget())));
}

// Requests that waited for a model's load are served before it has to leave again.
Library::Lease Library::take(const ListingPtr& listing, Stay stay, Clock::time_point arrival) {
  const auto slot = std::ranges::find_if(slots_, [&](const Slot& one) {
    return one.listing == listing && one.model && (!one.must_leave || arrival <= one.loaded);
  });
  if (slot == slots_.end()) return nullptr;
  // The deleter is not given to shared_ptr's constructor, which would call it under the lock if it failed.
  struct Holder {
    Holder(Library& library, Slot& slot) : library(library), slot(slot) { ++slot.leases; }
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() {
      Lock lock(library.mutex_);
      --slot.leases;
      slot.used = Clock::now();
      ++library.releases_;
      library.changed_.notify_all();
      library.unload_expired(lock);
    }

    Library& library;
    Slot& slot;
  };
  const auto holder = std::make_shared<Holder>(*this, *slot);
  slot->stay = stay ? stay : Stay(settings_.unload_after_seconds);
  return {holder, slot->model.get()};
}

Library::Lease Library::lease_if_loaded(const ListingPtr& listing, Stay stay) {
  const Lock lock(mutex_);
  return take(listing, stay, Clock::now());
}

Library::Lease Library::lease(const ListingPtr& listing, Stay stay, const std::stop_token& cancel) {
  const Clock::time_point arrival = Clock::now();
  Lock lock(mutex_);
  Lease taken;
  changed_.wait(lock, cancel, [&] { return (taken = take(listing, stay, arrival)) || !is_loading_; });
  if (taken || cancel.stop_requested()) return taken;
  const auto end_loading = [&] {
    if (!lock) lock.lock();
    is_loading_ = false;
    for (Slot& slot : slots_) slot.must_leave = false;
    changed_.notify_all();
  };
  is_loading_ = true;
  try {
    if (Slot slot = load(lock, listing, cancel); slot.model) slots_.push_back(std::move(slot));
  } catch (...) {
    end_loading();
    throw;
  }
  end_loading();
  return take(listing, stay, arrival);
}

Library::Slot Library::load(Lock& lock, const ListingPtr& listing, const std::stop_token& cancel) {
  const MemoryPlan::Share share = memory_.share_of(*listing);
  if (!make_room(lock, share.bytes, cancel)) return {};
  lock.unlock();
  settings_.log("loading " + listing->name);
  const Clock::time_point started = Clock::now();
  auto model =
      std::make_unique<Model>(load_engine(*listing, share.options, settings_), listing, settings_, items_);
  settings_.log(fmt::format("loaded {} in {:.1f} s: {}", listing->name,
                            base::milliseconds_since(started) / 1000, model->settings_in_effect()));
  const std::uint64_t bytes = model->memory_bytes();
  lock.lock();
  return {listing, std::move(model), bytes};
}

// Idle models leave first, from the least recently used. Then busy ones do, once their requests have ended.
bool Library::make_room(Lock& lock, std::uint64_t bytes, const std::stop_token& cancel) {
  const auto fits = [&](bool counts_leaving) {
    std::uint64_t taken = 0;
    for (const Slot& slot : slots_)
      taken += counts_leaving || (slot.model && !slot.must_leave) ? slot.bytes : 0;
    return taken == 0 || taken + bytes <= memory_.budget();
  };
  while (!fits(/*counts_leaving=*/true) && !cancel.stop_requested()) {
    slots_.sort([](const Slot& a, const Slot& b) {
      return std::pair(!a.is_idle(), a.used) < std::pair(!b.is_idle(), b.used);
    });
    for (Slot& slot : slots_) slot.must_leave = slot.must_leave || !fits(/*counts_leaving=*/false);
    const auto ready =
        std::ranges::find_if(slots_, [](const Slot& slot) { return slot.must_leave && slot.is_idle(); });
    if (ready != slots_.end()) {
      unload(lock, ready, "another model needs its room");
    } else {
      changed_.wait(lock, cancel, [&, seen = releases_] { return releases_ != seen; });
    }
  }
  return !cancel.stop_requested();
}

void Library::unload(Lock& lock, std::list<Slot>::iterator slot, std::string_view reason) {
  std::unique_ptr<Model> model = std::move(slot->model);
  const ListingPtr listing = slot->listing;
  lock.unlock();
  model.reset();
  lock.lock();
  slots_.erase(slot);
  ++releases_;
  changed_.notify_all();
  settings_.log(fmt::format("unloaded {}: {}", listing->name, reason));
}

void Library::unload_expired(Lock& lock) {
  const auto has_expired = [](const Slot& slot) { return slot.expiry() && slot.expiry() <= Clock::now(); };
  for (auto slot = std::ranges::find_if(slots_, has_expired); slot != slots_.end();
       slot = std::ranges::find_if(slots_, has_expired))
    unload(lock, slot, "it is idle");
}

void Library::watch_expiries(const std::stop_token& stop) {
  for (Lock lock(mutex_); !stop.stop_requested(); unload_expired(lock)) {
    Clock::time_point next = Clock::now() + kLongestStay;
    for (const Slot& slot : slots_) next = std::min(next, slot.expiry().value_or(next));
    changed_.wait_until(lock, stop, next, [&, seen = releases_] { return releases_ != seen; });
  }
}

void Library::unload_when_idle(const ListingPtr& listing) {
  Lock lock(mutex_);
  for (Slot& slot : slots_) {
    if (slot.listing == listing) slot.stay.emplace(0);
  }
  unload_expired(lock);
}

std::vector<Library::Status> Library::loaded() {
  const Lock lock(mutex_);
  std::vector<Status> all;
  for (const Slot& slot : slots_) {
    if (!slot.model) continue;
    Stay left = is_for_ever(slot.stay) ? Stay() : slot.stay;
    if (const auto expiry = slot.expiry()) left = *expiry - Clock::now();
    all.push_back(
        {slot.listing, slot.bytes, slot.model->engine.context(), slot.model->engine.cache_use(), left});
  }
  return all;
}

}  // namespace octavo::server::api
