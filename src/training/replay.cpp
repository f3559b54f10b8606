#include "training/replay.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "engine/sequence_handle.h"
#include "formats/safetensors.h"
#include "training/recording_job.h"

namespace octavo::training {
namespace {

constexpr std::size_t kReplayedAnswers = 8;
constexpr std::size_t kNumbersPerAnswer = 3;  // Its rows, its prompt's rows, and whether it is held out.
// The CPU backend gives the same bits again. This leaves room for the rounding of other processors.
constexpr float kLogprobTolerance = 2e-3F;

// The top logprobs of the token after `tokens`.
std::vector<float> logprobs_after(const std::shared_ptr<engine::Runtime>& runtime,
                                  std::span<const std::int64_t> tokens, std::span<const int> layers) {
  const engine::SequenceHandle handle(runtime);
  handle.sequence().tokens.assign(tokens.begin(), tokens.end());
  runtime->check_tokens(handle.sequence().tokens);
  runtime->check_length(tokens.size(), "a stored answer", 1);
  const GenerateOptions options{.sampling = {.temperature = 0, .seed = 0}, .max_tokens = 1};
  RecordingJob job({handle.sequence(), options, runtime->vocabulary(), 0, runtime->max_length()}, layers,
                   base::Clock::time_point::max());
  const std::vector<engine::Job*> jobs{&job};
  runtime->steps().run(jobs, {}, {});
  return {job.recording.teacher_logprobs.end() - kTeacherTokens, job.recording.teacher_logprobs.end()};
}

}  // namespace

bool reproduces_batch(const std::shared_ptr<engine::Runtime>& runtime, const std::filesystem::path& batch,
                      std::span<const int> layers) {
  const auto file = formats::Safetensors::of_file(batch);
  const auto answers = file.integers("answers"), tokens = file.integers("tokens");
  const auto logprobs = file.tensor("teacher_logprobs");
  const auto refuse_damaged = [&] {
    fail(ErrorKind::bad_file, "{} is damaged; choose a new folder", batch.string());
  };
  constexpr std::size_t kRowBytes = kTeacherTokens * sizeof(float);
  if (!answers || !tokens || !logprobs || logprobs->data.size() != tokens->size() * kRowBytes) {
    fail(ErrorKind::bad_file, "{} lacks a tensor; choose a new folder", batch.string());
  }
  std::span<const std::int64_t> rest = *tokens;
  for (std::size_t index = 0; index < std::min(answers->size() / kNumbersPerAnswer, kReplayedAnswers);
       ++index) {
    const std::int64_t rows = (*answers)[index * kNumbersPerAnswer];
    if (rows < 1 || rows > std::ssize(rest)) refuse_damaged();
    const std::vector<float> fresh = logprobs_after(runtime, rest.first(rows), layers);
    rest = rest.subspan(rows);
    std::vector<float> stored(kTeacherTokens);
    const std::size_t last_row = tokens->size() - rest.size() - 1;
    formats::to_floats(formats::ElementType::f32, logprobs->data.data() + last_row * kRowBytes, stored);
    const auto is_close = [](float a, float b) { return std::abs(a - b) <= kLogprobTolerance; };
    if (!std::ranges::equal(fresh, stored, is_close)) return false;
  }
  return true;
}

}  // namespace octavo::training
