#include "engine/jobs/paused_answer.h"

#include "engine/jobs/requests.h"
#include "engine/storage/disk_cache.h"

namespace octavo::engine {

PausedAnswer::PausedAnswer(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                           GenerateOptions options)
    : options_(std::move(options)), context_(*runtime, prompt, options_), handle_(runtime) {
  context_.start(handle_, prompt);
  job_ = make_answer_job(handle_, options_, runtime->compile_grammar(options_),
                         {runtime->draw_seed(), context_.pictures()});
}

// A job that failed may have counted a token that it then could not append.
void PausedAnswer::rethrow_failure() const {
  if (job_->error) std::rethrow_exception(job_->error);
}

void PausedAnswer::run(int tokens) {
  rethrow_failure();
  Runtime& runtime = handle_.runtime();
  const bool has_kv = [&] {
    const auto locked = runtime.lock();
    locked.scheduler.mark_used(handle_.id());
    return handle_.sequence().stored > 0;
  }();
  job_->resume(tokens);
  if (!has_kv) read_disk_cache(handle_, options_.cancel);
  runtime.steps().run(std::array<Job*, 1>{job_.get()}, options_.cancel, [this] { job_->deliver_pieces(); });
  if (options_.cancel.stop_requested()) job_->result();
  if (saved_tokens_ == 0 || job_->has_finished()) save_progress();
}

void PausedAnswer::use_held_logits(std::optional<Token> forced) {
  rethrow_failure();
  job_->resume(1);
  job_->use_held_logits(forced);
  if (job_->has_finished()) save_progress();
  job_->deliver_pieces();
}

const Generation& PausedAnswer::finish() {
  save_progress();
  return job_->result();
}

void PausedAnswer::save_progress() {
  const int size = handle_.sequence().size();
  if (std::exchange(saved_tokens_, size) != size) write_disk_cache(handle_, size);
}

}  // namespace octavo::engine
