#pragma once

#include <list>
#include <vector>

#include "engine/schedule/job.h"

namespace octavo::engine {

// Decides who gets pages, and whose rows run in the next step. It sees only integers.
class Scheduler {
 public:
  struct Share {
    Job* job;
    Job::Demand demand;  // with `rows` cut to what runs now
  };

  // A limit of 0 is none.
  Scheduler(cache::Cache& cache, int prefill_rows, int generate_rows);

  // Every track that may hold pages. One that is neither in a job nor pinned may lose them at any time.
  struct Tenant {
    cache::Track track;
    bool pinned = false;
  };
  using TenantHandle = std::list<Tenant>::iterator;
  TenantHandle add_tenant() { return tenants_.emplace(tenants_.end()); }
  void remove_tenant(TenantHandle tenant);
  void mark_used(TenantHandle tenant) { tenants_.splice(tenants_.end(), tenants_, tenant); }

  // Earlier jobs have the first claim on pages.
  void add_job(Job& job);
  void remove_job(Job& job);  // does nothing if it has left already
  std::span<Job* const> jobs() const { return jobs_; }

  // Retires the jobs that are done, and fails one that can never get its pages. Unless that is all that
  // happens, some job gets rows. The result lasts until the next call.
  std::span<const Share> plan();

  // Calls `attempt` until it says yes, and between tries takes pages from others: idle tracks, then the jobs
  // from `first_victim` on, youngest first, and, if `desperate`, the prefix tree.
  template <class Attempt>
  bool make_room(const cache::Track& track, std::size_t first_victim, bool desperate,
                 const Attempt& attempt) {
    while (!attempt()) {
      if (preempt_one(track, first_victim)) continue;
      if (!desperate) return false;
      cache_.forget_prefixes();
      return attempt();
    }
    return true;
  }

  // Makes the slots up to `slots` writable, and the rows from `past` to `end` ready to run. False if pages
  // lack.
  bool reserve(cache::Track& track, int slots, int past, int end);

  [[noreturn]] void refuse_for_lack_of_pages(int slots) const;

  // Throws unless the pages add up.
  void check() const;

 private:
  bool preempt_one(const cache::Track& spared, std::size_t first_victim);
  bool waits_for_shared_prefix(const Job& job, const Job::Demand& demand) const;
  void spare_windows_in_use();
  Job::Demand settle_demand(Job& job);
  int whole_blocks(const Share& share) const;
  bool admit(std::size_t index, bool others_wait);
  void share_rows();

  cache::Cache& cache_;
  int prefill_rows_, generate_rows_;
  std::list<Tenant> tenants_;  // least recently used first
  std::vector<Job*> jobs_;     // oldest first
  std::vector<Share> shares_;
  std::uint64_t steps_ = 0;
};

}  // namespace octavo::engine
