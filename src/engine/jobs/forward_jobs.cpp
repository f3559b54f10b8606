#include "engine/jobs/forward_jobs.h"

#include "engine/jobs/alternatives.h"

namespace octavo::engine {
namespace {

using backend::Stage;

constexpr int kMaxScoredRows = 128;  // In one step. Each takes a float for every token of the vocabulary.

}  // namespace

AppendJob::AppendJob(cache::KvSequence& sequence, std::span<const int> layers, int first)
    : Job(sequence), layers_(layers), next_output_(layers.empty() ? sequence.size() - 1 : first) {}

Demand AppendJob::demand() const {
  Demand demand = plain_demand(next_output_, Stage::prefill);
  if (demand.rows == 1) demand.stage = Stage::generate;
  return demand;
}

void AppendJob::fill_rows(int past, std::span<backend::Row> rows) const {
  fill_plain_rows(past, rows);
  for (backend::Row& row : rows) {
    row.wants_logits = row.position == sequence.size() - 1;
    row.wants_features = !layers_.empty() && row.position >= next_output_;
  }
}

void AppendJob::consume(const Outputs& outputs) {
  features.insert(features.end(), outputs.features.begin(), outputs.features.end());
  logits.assign(outputs.logits.begin(), outputs.logits.end());
  next_output_ = std::max(next_output_, outputs.rows.back().position + 1);
  done = next_output_ == sequence.size();
}

Demand ScoreJob::demand() const {
  Demand demand = plain_demand(next_output(), Stage::prefill);
  demand.rows = std::min(demand.rows, next_output() - demand.past + kMaxScoredRows);
  return demand;
}

void ScoreJob::fill_rows(int past, std::span<backend::Row> rows) const {
  fill_plain_rows(past, rows);
  for (backend::Row& row : rows) row.wants_logits = row.position >= next_output();
}

void ScoreJob::consume(const Outputs& outputs) {
  const auto scored = std::ranges::count(outputs.rows, true, &backend::Row::wants_logits);
  for (std::ptrdiff_t i = 0; i < scored; ++i) {
    const std::size_t vocabulary = outputs.logits.size() / scored;
    const std::span<const float> row = outputs.logits.subspan(i * vocabulary, vocabulary);
    const sampling::LogSoftmax softmax(row);
    scores.logprobs.push_back(softmax.logprob(row[targets_[scores.logprobs.size()]]));
    add_alternatives(row, softmax, top_logprobs_, scores.alternatives);
  }
  done = scores.logprobs.size() == targets_.size();
}

Demand TreeJob::demand() const {
  const int nodes = static_cast<int>(tokens_.size());
  Demand demand = sequence.stored < sequence.size()
                      ? plain_demand(sequence.size(), Stage::prefill)
                      : Demand{sequence.size(), nodes, 0, Stage::generate, false};
  demand.slots = sequence.size() + nodes;
  return demand;
}

void TreeJob::fill_rows(int past, std::span<backend::Row> rows) const {
  if (past < sequence.size()) return fill_plain_rows(past, rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const int parent = parents_[i];
    rows[i] = {.token = tokens_[i],
               .position = parent < 0 ? past : rows[parent].position + 1,
               .parent = parent,
               .wants_logits = true};
  }
}

void TreeJob::consume(const Outputs& outputs) {
  logits.assign(outputs.logits.begin(), outputs.logits.end());
  done = !logits.empty();
}

}  // namespace octavo::engine
