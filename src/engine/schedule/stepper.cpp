#include "engine/schedule/stepper.h"

#include "base/clock.h"

namespace octavo::engine {
namespace {

int logit_rows(const backend::Segment& segment) {
  return static_cast<int>(std::ranges::count(segment.rows, true, &backend::Row::wants_logits));
}

int feature_rows(const backend::Segment& segment) {
  return static_cast<int>(std::ranges::count(segment.rows, true, &backend::Row::wants_features) *
                          std::ssize(segment.feature_layers));
}

void fail_job(Job& job) {
  job.error = std::current_exception();
  job.done = true;
}

}  // namespace

void Stepper::arrange_pages() {
  holdings_.clear();
  for (const Job* job : scheduler_.jobs())
    holdings_.push_back(
        {job->track.pages, job->track.stored, job->demand().stage == backend::Stage::prefill});
  backend_.arrange(holdings_);
}

backend::Batch Stepper::describe(Shares shares) {
  std::size_t total = 0;
  for (const Scheduler::Share& share : shares) total += share.demand.rows;
  rows_.resize(total);
  segments_.clear();

  std::span<backend::Row> free_rows = rows_;
  int logits = 0;
  int features = 0;
  for (const auto& [job, demand] : shares) {
    const std::span<backend::Row> rows = free_rows.first(demand.rows);
    free_rows = free_rows.subspan(demand.rows);
    job->describe(demand.past, rows);
    const bool counts_pairs = job->track.sparse_end > 0 && demand.stage == backend::Stage::prefill;
    segments_.push_back({demand.stage, job->track.pages, demand.past, rows, job->feature_layers(),
                         job->track.sparse_end, counts_pairs ? &job->pairs : nullptr});
    logits += logit_rows(segments_.back());
    features += feature_rows(segments_.back());
  }
  logits_.reserve(logits);
  features_.reserve(features);
  return {segments_, {logits_[0], logits_[logits]}, {features_[0], features_[features]}};
}

void Stepper::commit(int share, Job& job, const Job::Outputs& outputs) {
  const int end = std::min(outputs.past + static_cast<int>(outputs.rows.size()), job.track.size());
  cache_.commit(job.track, std::max(job.track.stored, end));
  job.last_kept_row = end - outputs.past - 1;
  job.has_news = true;
  try {
    job.take(outputs);
    if (feed_ && job.last_kept_row >= 0) feed_->keep(share, segments_[share], job.last_kept_row, job.track);
  } catch (...) {
    fail_job(job);
  }
}

void Stepper::step() {
  const Shares shares = scheduler_.plan();
  if (shares.empty()) return;
  const auto start = base::Clock::now();
  try {
    arrange_pages();
    const backend::Batch batch = describe(shares);
    feed_ ? feed_->forward(backend_, batch, shares) : backend_.forward(batch);
  } catch (...) {
    for (const Scheduler::Share& share : shares) fail_job(*share.job);
    segments_.clear();
  }
  const auto decodes = std::ranges::count(segments_, backend::Stage::generate, &backend::Segment::stage);
  const Job::Step step{static_cast<int>(rows_.size()), static_cast<int>(shares.size()),
                       decodes == std::ssize(shares), base::milliseconds_since(start)};
  int logits = 0;
  int features = 0;
  for (int i = 0; i < std::ssize(segments_); ++i) {
    const backend::Segment& segment = segments_[i];
    const int logits_end = logits + logit_rows(segment);
    const int features_end = features + feature_rows(segment);
    commit(i, *shares[i].job,
           {segment.past,
            segment.rows,
            {logits_[logits], logits_[logits_end]},
            {features_[features], features_[features_end]},
            step});
    logits = logits_end;
    features = features_end;
  }
  for (const Scheduler::Share& share : shares) {
    if (share.job->done) scheduler_.remove_job(*share.job);
  }
}

}  // namespace octavo::engine
