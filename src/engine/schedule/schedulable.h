#pragma once

#include <cstdint>
#include <exception>

#include "backend/batch.h"
#include "cache/kv_sequence.h"
#include "engine/schedule/snapshot_plan.h"

namespace octavo::engine {

// The rows that a job would run next.
struct Demand {
  int past;  // The slot of the first row.
  int rows;
  int slots;  // The slots that the sequence must have pages for.
  backend::Stage stage;
  bool divisible = true;  // Whether the scheduler may run only the first of the rows.

  // For a model with recurrent layers, the scheduler adds these.
  int replayed = 0;     // The leading rows, perhaps all, that only bring the state up to the job's own.
  int snapshot_at = 0;  // If the rows end here, their state gets a lasting snapshot.
};

// All that the scheduler knows of a job. Between steps its sequence may gain a cached prefix or be preempted,
// so a job works out its demand from sequence.stored each time.
class Schedulable {
 public:
  explicit Schedulable(cache::KvSequence& sequence) : sequence(sequence) {}
  Schedulable(const Schedulable&) = delete;
  Schedulable& operator=(const Schedulable&) = delete;
  virtual ~Schedulable() = default;

  virtual Demand demand() const = 0;

  cache::KvSequence& sequence;

  // The scheduler sets these.
  bool queued = false;
  std::exception_ptr error;       // Why it left the queue, if it failed.
  std::uint64_t last_served = 0;  // Orders the jobs by when they last got rows. 0 is never.
  bool rebuilds_window = false;   // It recomputes evicted sliding-window KV, so it skips the prefix tree.
  SnapshotPlan snapshots;
};

}  // namespace octavo::engine
