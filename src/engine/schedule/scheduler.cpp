#include "engine/schedule/scheduler.h"

#include <tuple>

#include "base/fail.h"

namespace octavo::engine {
namespace {

int limit_or_all(int rows) { return rows > 0 ? rows : std::numeric_limits<int>::max(); }

}  // namespace

Scheduler::Scheduler(cache::Cache& cache, int prefill_rows, int generate_rows)
    : cache_(cache), prefill_rows_(limit_or_all(prefill_rows)), generate_rows_(limit_or_all(generate_rows)) {}

void Scheduler::remove_tenant(TenantHandle tenant) {
  cache_.truncate(tenant->track, 0);
  tenants_.erase(tenant);
}

void Scheduler::add_job(Job& job) {
  shares_.reserve(jobs_.size() + 1);
  jobs_.push_back(&job);
}

void Scheduler::remove_job(Job& job) {
  if (std::erase(jobs_, &job) == 0) return;
  if (!job.keeps_reservation()) cache_.end_writing(job.track);
  cache_.windows().mark_boundary(job.track, job.track.stored);
}

// A preempted track's pages stay in the prefix tree until they are needed, so it may well get them back.
bool Scheduler::preempt_one(const cache::Track& spared, std::size_t first_victim) {
  const auto preempt = [&](cache::Track& track) {
    if (&track == &spared || track.pages.empty() || track.is_altered()) return false;
    cache_.truncate(track, 0);
    return true;
  };
  for (Tenant& tenant : tenants_) {
    const bool in_job =
        std::ranges::any_of(jobs_, [&](const Job* job) { return &job->track == &tenant.track; });
    // An idle track that is still writing holds a tree of candidates.
    if (!in_job && !tenant.pinned && !tenant.track.writing && preempt(tenant.track)) return true;
  }
  for (std::size_t i = jobs_.size(); i > first_victim; --i) {
    if (!jobs_[i - 1]->done && preempt(jobs_[i - 1]->track)) return true;
  }
  return false;
}

// Whether a job that is already in this step is on its way to the very rows that this one needs next.
bool Scheduler::waits_for_shared_prefix(const Job& job, const Job::Demand& demand) const {
  const cache::Track& track = job.track;
  if (demand.stage != backend::Stage::prefill || track.is_altered() || track.stored == track.size())
    return false;
  const std::span<const Token> needed = std::span(track.tokens).first(track.stored + 1);
  return std::ranges::any_of(shares_, [&](const Share& share) {
    const cache::Track& other = share.job->track;
    return !other.is_altered() && other.salt == track.salt && other.stored <= track.stored &&
           std::ranges::mismatch(needed, other.tokens).in1 == needed.end();
  });
}

void Scheduler::spare_windows_in_use() {
  for (const Job* job : jobs_)
    cache_.windows().spare(job->track, std::min(job->demand().past, job->track.stored));
  for (const Tenant& tenant : tenants_) {
    const cache::Track& track = tenant.track;
    if (tenant.pinned || track.writing || track.is_altered() || track.needs_all_windows)
      cache_.windows().spare(track, tenant.pinned ? 0 : track.stored);
  }
}

bool Scheduler::reserve(cache::Track& track, int slots, int past, int end) {
  const bool was_writing = track.writing;
  if (!cache_.reserve(track, slots)) return false;
  if (cache_.windows().hold(track, std::min(past, track.stored), end, [this] { spare_windows_in_use(); }))
    return true;
  if (!was_writing) cache_.end_writing(track);
  return false;
}

// What the job wants once it has its cached prefix, and has given up what an evicted window makes useless.
Job::Demand Scheduler::settle_demand(Job& job) {
  cache::Track& track = job.track;
  if (track.stored == 0) job.rebuilds_window = false;
  if (!job.rebuilds_window && (job.last_step == 0 || job.demand().stage == backend::Stage::prefill))
    cache_.reuse_prefix(track);
  if (const int intact = cache_.windows().intact(track, job.demand().past); intact < track.stored) {
    cache_.truncate(track, intact);
    job.rebuilds_window = true;
  }
  Job::Demand demand = job.demand();
  if (demand.divisible) demand.rows = std::min(demand.rows, cache_.windows().most_rows());
  return demand;
}

// Returns false if the job must wait for pages. It reserves them for all its tokens at once, so that two long
// prompts never starve each other halfway.
bool Scheduler::admit(std::size_t index, bool others_wait) {
  Job& job = *jobs_[index];
  cache::Track& track = job.track;
  if (others_wait && !track.writing) return false;
  const Job::Demand demand = settle_demand(job);
  if (waits_for_shared_prefix(job, demand)) return true;

  const bool is_first = shares_.empty();
  const bool prefills = demand.stage == backend::Stage::prefill;
  // A page to spare, for rounding up to a whole block.
  const int end =
      demand.past + (prefills ? std::min(demand.rows, prefill_rows_) + cache_.page_tokens() : demand.rows);
  if (make_room(track, index + 1, is_first, [&] { return reserve(track, demand.slots, demand.past, end); })) {
    if (prefills) cache_.windows().mark_boundary(track, track.size());
    shares_.push_back({&job, demand});
    return true;
  }
  if (is_first) refuse_for_lack_of_pages(demand.slots);
  if (!track.is_altered()) cache_.truncate(track, 0);
  return false;
}

void Scheduler::refuse_for_lack_of_pages(int slots) const {
  const int in_window = cache_.windows().capacity() * cache_.page_tokens();
  fail(ErrorKind::out_of_memory,
       "the cache holds {} tokens{}, and has no room for these {} beside the sequences that cannot be "
       "recomputed (reordered, or with a tree pending); reset those, or raise cache_memory",
       cache_.capacity_tokens(),
       in_window > 0
           ? fmt::format(" ({} in its sliding-window layers, where a reordered sequence must fit whole)",
                         in_window)
           : "",
       slots);
}

// Sparse attention takes only whole blocks, so a chunk that would cut one ends before it, or else after it.
int Scheduler::whole_blocks(const Share& share) const {
  const int block = cache_.page_tokens();
  const int past = share.demand.past;
  const int end = past + share.demand.rows;
  if (end == past || (end - 1) / block >= share.job->track.sparse_end / block) return end - past;
  return std::max(end / block, past / block + 1) * block - past;
}

// Decoding takes turns. Prefills share their rows evenly, and what a short one leaves goes to the longer
// ones.
void Scheduler::share_rows() {
  const auto is_prefill = [](const Share& share) { return share.demand.stage == backend::Stage::prefill; };
  std::ranges::sort(shares_, {}, [&](const Share& share) {
    return std::tuple(is_prefill(share), is_prefill(share) ? share.demand.rows : 0, share.job->last_step);
  });
  int prefills = static_cast<int>(std::ranges::count_if(shares_, is_prefill));
  int prefill_left = prefill_rows_;
  int generate_left = generate_rows_;
  for (Share& share : shares_) {
    int& left = is_prefill(share) ? prefill_left : generate_left;
    const int fair = is_prefill(share) ? std::max(left / prefills--, 1) : left;
    int& rows = share.demand.rows;
    rows = left <= 0 ? 0 : share.demand.divisible ? std::min(rows, fair) : rows;
    rows = whole_blocks(share);
    left -= rows;
    if (rows > 0) share.job->last_step = steps_;
  }
  std::erase_if(shares_, [](const Share& share) { return share.demand.rows == 0; });
}

std::span<const Scheduler::Share> Scheduler::plan() {
  ++steps_;
  shares_.clear();
  bool others_wait = false;
  for (std::size_t index = 0; index < jobs_.size();) {
    Job& job = *jobs_[index];
    try {
      if (!job.done) job.poll();
      if (!job.done && !admit(index, others_wait)) others_wait = true;
    } catch (...) {
      job.error = std::current_exception();
      job.done = true;
    }
    if (job.done) {
      remove_job(job);
    } else {
      ++index;
    }
  }
  share_rows();
  return shares_;
}

void Scheduler::check() const {
  std::vector<const cache::Track*> tracks;
  for (const Tenant& tenant : tenants_) tracks.push_back(&tenant.track);
  cache_.check(tracks);
}

}  // namespace octavo::engine
