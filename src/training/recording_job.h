#pragma once

#include "engine/jobs/generate_job.h"

namespace octavo::training {

inline constexpr int kTeacherTokens = 32;

// A prompt and its answer, with a row for each token that went through the model.
struct Recording {
  std::vector<Token> tokens;
  int prompt_tokens = 0;
  std::vector<std::uint16_t> features;  // [rows, layers, hidden], in bf16
  std::vector<Token> teacher_tokens;  // [rows, kTeacherTokens]: the likeliest next ones; 0 inside the prompt
  std::vector<float> teacher_logprobs;
};

// Generates an answer, and keeps what a head learns from. It stops at `deadline`, once it has some tokens.
class RecordingJob final : public engine::GenerateJob {
 public:
  RecordingJob(const Request& request, std::span<const int> layers, base::Clock::time_point deadline);

  Demand demand() const override;
  void describe(int past, std::span<backend::Row> rows) const override;
  std::span<const int> feature_layers() const override { return layers_; }
  void take(const Outputs& outputs) override;
  void poll() override;

  Recording recording;

 private:
  int recorded() const { return static_cast<int>(recording.tokens.size()); }

  std::span<const int> layers_;
  base::Clock::time_point deadline_;
};

}  // namespace octavo::training
