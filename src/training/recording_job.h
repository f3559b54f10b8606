#pragma once

#include "engine/jobs/generate_job.h"

namespace octavo::training {

inline constexpr int kTeacherTokens = 32;  // The top-k of the model's distribution that is recorded.

// A prompt and its answer, with a row for each token that went through the model.
struct Recording {
  std::vector<Token> tokens;
  int prompt_tokens = 0;
  std::vector<std::uint16_t> features;  // [rows, layers, hidden]: hidden states, in bfloat16.
  // [rows, kTeacherTokens]: the model's most likely next tokens. Zeros where no logits were computed.
  std::vector<Token> teacher_tokens;
  std::vector<float> teacher_logprobs;
};

// Generates an answer, and records the hidden states and top logits that an EAGLE-3 head is trained on. After
// `deadline` it stops, as soon as the answer has a minimum length.
class RecordingJob final : public engine::GenerateJob {
 public:
  RecordingJob(const Request& request, std::span<const int> layers, base::Clock::time_point deadline);

  engine::Demand demand() const override;
  void fill_rows(int past, std::span<backend::Row> rows) const override;
  std::span<const int> feature_layers() const override { return layers_; }
  void consume(const Outputs& outputs) override;

  Recording recording;

 private:
  int recorded() const { return static_cast<int>(recording.tokens.size()); }

  std::span<const int> layers_;
  base::Clock::time_point deadline_;
};

}  // namespace octavo::training
