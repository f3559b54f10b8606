#include "engine/step/step_batch.h"

#include "base/fail.h"
#include "base/magnitude.h"

namespace octavo::engine {
namespace {

// Appends `values`, for which the buffer has the capacity, and returns the copy.
template <class T>
std::span<const T> append_copy(std::vector<T>& buffer, std::span<const T> values) {
  buffer.insert(buffer.end(), values.begin(), values.end());
  return std::span(buffer).last(values.size());
}

}  // namespace

void StepBatch::reserve(const Scheduler& scheduler) {
  std::size_t rows = 0;
  std::size_t layers = 0;
  for (const PlannedJob& planned : scheduler.planned()) {
    rows += planned.demand.rows;
    layers += as_job(*planned.job).feature_layers().size();
  }
  // A page table has the capacity for its whole answer, so this total stays the same while the jobs decode.
  // Each table is copied at most twice: for its holding and for its segment.
  std::size_t pages = 0;
  for (const Schedulable* job : scheduler.jobs()) pages += 2 * job->sequence.pages.capacity();

  const auto restart = [](auto& buffer, std::size_t size) {
    buffer.clear();
    buffer.reserve(size);
  };
  tiles_.clear();
  done_tiles_ = 0;
  restart(rows_, rows);
  restart(page_tables_, pages);
  restart(feature_layers_, layers);
  restart(ranges_, scheduler.planned().size());
  restart(segments_, scheduler.planned().size());
  restart(holdings_, scheduler.jobs().size());
}

void StepBatch::add_segment(const Job& job, const Demand& demand) {
  rows_.resize(rows_.size() + demand.rows);
  const std::span<backend::Row> rows = std::span(rows_).last(demand.rows);
  const int replayed = std::min(demand.replayed, demand.rows);
  job.fill_plain_rows(demand.past, rows.first(replayed));
  if (replayed < demand.rows) job.fill_rows(demand.past + replayed, rows.subspan(replayed));
  for (backend::Row& row : rows.subspan(replayed)) row.parent += replayed;
  if (job.pictures != nullptr) job.pictures->fill_rows(rows, tiles_);
  for (backend::Row& row : rows) {
    if (const cache::SlotRange* range = job.sequence.range_cut_by(row.position + 1))
      row.ahead = range->end - 1 - row.position;
  }

  const auto count = [&](bool backend::Row::*wants) {
    return static_cast<int>(std::ranges::count(rows, true, wants));
  };
  const int layers = static_cast<int>(job.feature_layers().size());
  const OutputRange before = ranges_.empty() ? OutputRange() : ranges_.back();
  ranges_.push_back({.first_logits = before.end_logits,
                     .end_logits = before.end_logits + count(&backend::Row::wants_logits),
                     .first_features = before.end_features,
                     .end_features = before.end_features + count(&backend::Row::wants_features) * layers,
                     .replayed = replayed});

  const bool counts_pairs = job.sequence.sparse_end > 0 && demand.stage == backend::Stage::prefill;
  segments_.push_back({.stage = demand.stage,
                       .pages = append_copy<cache::PageId>(page_tables_, job.sequence.pages),
                       .past = demand.past,
                       .rows = rows,
                       .feature_layers = append_copy(feature_layers_, job.feature_layers()),
                       .sparse_end = job.sequence.sparse_end,
                       .pairs = counts_pairs ? &ranges_.back().pairs : nullptr,
                       .is_out_of_range = &ranges_.back().is_out_of_range,
                       .state = {job.sequence.state.id, job.sequence.next_state,
                                 std::clamp(job.sequence.size() - demand.past, 0, demand.rows)},
                       .adapter = job.sequence.adapter});
}

void StepBatch::build(const Scheduler& scheduler) {
  reserve(scheduler);
  for (const Schedulable* job : scheduler.jobs()) {
    holdings_.push_back({append_copy<cache::PageId>(page_tables_, job->sequence.pages), job->sequence.stored,
                         job->demand().stage == backend::Stage::prefill});
  }
  for (const PlannedJob& planned : scheduler.planned()) add_segment(as_job(*planned.job), planned.demand);
  only_decodes_ = std::ranges::count(segments_, backend::Stage::prefill, &backend::Segment::stage) == 0;

  const OutputRange& last = ranges_.back();
  logits_.reserve(last.end_logits);
  features_.reserve(last.end_features);
  batch_ = {segments_, {logits_[0], logits_[last.end_logits]}, {features_[0], features_[last.end_features]}};
}

bool StepBatch::advance_pictures() {
  if (done_tiles_ == tiles_.size()) return true;
  if (tiles_[done_tiles_].advance()) ++done_tiles_;
  return false;
}

void StepBatch::check_numbers(std::size_t segment) const {
  const OutputRange& range = ranges_[segment];
  if (range.is_out_of_range) {
    fail(ErrorKind::bad_file,
         "the model computed a key or value that is not finite, or too large for the KV cache; use kv f32 on "
         "backend cpu. If that fails too, its weights are damaged, so download it again");
  }
  if (!base::all_finite({logits_[range.first_logits], logits_[range.end_logits]}) ||
      !base::all_finite({features_[range.first_features], features_[range.end_features]})) {
    fail(ErrorKind::bad_file,
         "the model computed a number that is not finite; use a higher precision. If that fails too, its "
         "weights are damaged, so download it again");
  }
}

Job::Outputs StepBatch::outputs(std::size_t segment, const cache::KvSequence& sequence, double ms) const {
  const backend::Segment& own = segments_[segment];
  const OutputRange& range = ranges_[segment];
  // Rows past the sequence's own tokens are candidates, and are committed only if they are accepted.
  const int end = std::min(own.past + static_cast<int>(own.rows.size()), sequence.size());
  return {.past = own.past + range.replayed,
          .stored = std::max(sequence.stored, end),
          .rows = own.rows.subspan(range.replayed),
          .logits = {logits_[range.first_logits], logits_[range.end_logits]},
          .features = {features_[range.first_features], features_[range.end_features]},
          .pairs = range.pairs,
          .step = {rows(), static_cast<int>(segments_.size()), only_decodes_, ms},
          .is_first_of_step = segment == 0};
}

}  // namespace octavo::engine
