#include "engine/jobs/forward_jobs.h"

#include "sampling/log_softmax.h"

namespace octavo::engine {
namespace {

using backend::Stage;

constexpr int kMaxScoredRows = 128;  // in a step, since each takes a vocabulary of floats

}  // namespace

AppendJob::AppendJob(cache::Track& track, std::span<const int> layers, int first)
    : Job(track), layers_(layers), next_output_(layers.empty() ? track.size() - 1 : first) {}

Job::Demand AppendJob::demand() const {
  Demand demand = plain_demand(next_output_, Stage::prefill);
  if (demand.rows == 1) demand.stage = Stage::generate;
  return demand;
}

void AppendJob::describe(int past, std::span<backend::Row> rows) const {
  describe_plain(past, rows);
  for (backend::Row& row : rows) {
    row.wants_logits = row.position == track.size() - 1;
    row.wants_features = !layers_.empty() && row.position >= next_output_;
  }
}

void AppendJob::take(const Outputs& outputs) {
  features.insert(features.end(), outputs.features.begin(), outputs.features.end());
  logits.assign(outputs.logits.begin(), outputs.logits.end());
  next_output_ = std::max(next_output_, outputs.rows.back().position + 1);
  done = next_output_ == track.size();
}

Job::Demand ScoreJob::demand() const {
  Demand demand = plain_demand(next_output(), Stage::prefill);
  demand.rows = std::min(demand.rows, next_output() - demand.past + kMaxScoredRows);
  return demand;
}

void ScoreJob::describe(int past, std::span<backend::Row> rows) const {
  describe_plain(past, rows);
  for (backend::Row& row : rows) row.wants_logits = row.position >= next_output();
}

void ScoreJob::take(const Outputs& outputs) {
  const auto scored = std::ranges::count(outputs.rows, true, &backend::Row::wants_logits);
  for (std::ptrdiff_t i = 0; i < scored; ++i) {
    const std::size_t vocabulary = outputs.logits.size() / scored;
    const std::span<const float> row = outputs.logits.subspan(i * vocabulary, vocabulary);
    logprobs.push_back(sampling::LogSoftmax(row).of(row[targets_[logprobs.size()]]));
  }
  done = logprobs.size() == targets_.size();
}

Job::Demand TreeJob::demand() const {
  const int nodes = static_cast<int>(tokens_.size());
  Demand demand = track.stored < track.size() ? plain_demand(track.size(), Stage::prefill)
                                              : Demand{track.size(), nodes, 0, Stage::generate, false};
  demand.slots = track.size() + nodes;
  return demand;
}

void TreeJob::describe(int past, std::span<backend::Row> rows) const {
  if (past < track.size()) return describe_plain(past, rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const int parent = parents_[i];
    rows[i] = {.token = tokens_[i],
               .position = parent < 0 ? past : rows[parent].position + 1,
               .parent = parent,
               .wants_logits = true};
  }
}

void TreeJob::take(const Outputs& outputs) {
  logits.assign(outputs.logits.begin(), outputs.logits.end());
  done = !logits.empty();
}

}  // namespace octavo::engine
