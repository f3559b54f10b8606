#include "engine/jobs/requests.h"

#include <deque>

#include "base/fail.h"
#include "engine/jobs/forward_jobs.h"
#include "engine/storage/persistence.h"

namespace octavo::engine {
namespace {

constexpr int kMaxSamples = 1024;

}  // namespace

std::vector<Generation> generate_on(std::span<const Lease* const> leases, const GenerateOptions& options) {
  Runtime& runtime = *leases.front()->runtime();
  const std::size_t prompt_tokens = leases.front()->track().tokens.size();
  if (prompt_tokens == 0) fail(ErrorKind::invalid_input, "the prompt is empty; give some text to continue");
  runtime.check_prompt(prompt_tokens);
  if (runtime.pooling().lacks_head)
    fail(ErrorKind::invalid_input,
         "this model gives embeddings and cannot write; load a language model for that");
  const std::optional<sampling::Grammar> grammar = runtime.compile_grammar(options);

  std::vector<std::unique_ptr<GenerateJob>> jobs;
  std::vector<Job*> pointers;
  for (const Lease* lease : leases) {
    runtime.plan_attention(lease->track(), options.dense);
    jobs.push_back(runtime.make_generate_job(lease->track(), options, static_cast<int>(jobs.size()),
                                             grammar ? &*grammar : nullptr));
    pointers.push_back(jobs.back().get());
  }
  read_disk_cache(*leases.front());
  runtime.run(
      pointers, [&] { std::ranges::for_each(jobs, &GenerateJob::collect_news); },
      [&] { std::ranges::for_each(jobs, &GenerateJob::report_news); });

  std::vector<Generation> results(jobs.size());
  std::ranges::transform(jobs, results.begin(), &GenerateJob::result);
  for (const Lease* lease : leases) write_disk_cache(*lease, lease->track().size());
  return results;
}

std::vector<Generation> generate_many(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                      int samples, const GenerateOptions& options) {
  if (samples < 1 || samples > kMaxSamples) {
    fail(ErrorKind::invalid_argument, "{} samples are asked for, but it must be from 1 to {}", samples,
         kMaxSamples);
  }
  runtime->check_tokens(prompt);
  std::deque<Lease> leases;
  std::vector<const Lease*> pointers;
  for (int sample = 0; sample < samples; ++sample) {
    pointers.push_back(&leases.emplace_back(runtime));
    leases.back().track().tokens.assign(prompt.begin(), prompt.end());
    leases.back().track().salt = cache::make_salt(options.cache_salt);
  }
  return generate_on(pointers, options);
}

std::vector<float> score(const std::shared_ptr<Runtime>& runtime, std::span<const Token> tokens, int first) {
  if (first < 1 || first > std::ssize(tokens)) {
    fail(ErrorKind::invalid_argument, "scoring starts at token {}, but must start from 1 to {}", first,
         tokens.size());
  }
  runtime->check_tokens(tokens);
  runtime->check_length(tokens.size(), "the text");
  if (first == std::ssize(tokens)) return {};
  const Lease lease(runtime);
  lease.track().tokens.assign(tokens.begin(), tokens.end() - 1);
  runtime->plan_attention(lease.track());
  ScoreJob job(lease.track(), tokens.subspan(first));
  read_disk_cache(lease);
  runtime->run(std::array<Job*, 1>{&job});
  write_disk_cache(lease, lease.track().size());
  return std::move(job.logprobs);
}

}  // namespace octavo::engine
