#include "training/recording_job.h"

#include "sampling/log_softmax.h"
#include "sampling/top_k.h"
#include "training/tensor_writer.h"

namespace octavo::training {
namespace {

constexpr int kMinAnswerTokens = 16;

}  // namespace

RecordingJob::RecordingJob(const Request& request, std::span<const int> layers,
                           base::Clock::time_point deadline)
    : GenerateJob(request),
      recording{.prompt_tokens = sequence.size()},
      layers_(layers),
      deadline_(deadline) {}

// The KV cache holds no hidden states, so a cached prefix is run again, without rewriting its KV.
engine::Demand RecordingJob::demand() const { return plain_demand(recorded(), GenerateJob::demand().stage); }

void RecordingJob::fill_rows(int past, std::span<backend::Row> rows) const {
  GenerateJob::fill_rows(past, rows);
  for (backend::Row& row : rows) row.wants_features = row.position >= recorded();
}

void RecordingJob::consume(const Outputs& outputs) {
  for (const backend::Row& row : outputs.rows) {
    if (row.wants_features) recording.tokens.push_back(row.token);
  }
  append_bf16(outputs.features, recording.features);
  recording.teacher_tokens.resize(recording.tokens.size() * kTeacherTokens);
  recording.teacher_logprobs.resize(recording.teacher_tokens.size());
  if (!outputs.logits.empty()) {
    const sampling::LogSoftmax softmax(outputs.logits);
    std::size_t at = recording.teacher_tokens.size() - kTeacherTokens;
    for (const Token token : sampling::top_k_indices<kTeacherTokens>(outputs.logits)) {
      recording.teacher_tokens[at] = token;
      recording.teacher_logprobs[at++] = softmax.logprob(outputs.logits[token]);
    }
  }
  GenerateJob::consume(outputs);
  if (recorded() >= recording.prompt_tokens + kMinAnswerTokens && base::Clock::now() > deadline_) done = true;
}

}  // namespace octavo::training
