#include "octavo/generator.h"

#include <cmath>

#include "base/fail.h"
#include "engine/jobs/paused_answer.h"

namespace octavo {

struct Generator::Impl : engine::PausedAnswer {
  using PausedAnswer::PausedAnswer;

  void check_held_logits() const {
    bool has_choice = false;
    for (float& logit : job().held_logits()) {
      if (!(logit < INFINITY))
        fail(ErrorKind::invalid_argument, "a logit was set to {}; use a finite number, or -infinity", logit);
      logit = std::max(logit, sampling::kBannedLogit);
      has_choice = has_choice || logit > sampling::kBannedLogit;
    }
    if (!has_choice) fail(ErrorKind::invalid_argument, "the logits ban every token; leave at least one");
  }

  std::string_view new_text() { return job().text().substr(std::exchange(given_bytes, job().text().size())); }

  std::size_t given_bytes = 0;
};

Generator::Generator(const std::shared_ptr<engine::Runtime>& runtime, std::span<const Token> prompt,
                     GenerateOptions options)
    : impl_(std::make_unique<Impl>(runtime, prompt, std::move(options))) {}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

std::string_view Generator::step(int tokens) {
  if (tokens < 1) fail(ErrorKind::invalid_argument, "a step has {} tokens, but must have at least 1", tokens);
  if (!is_done() && !impl_->job().held_logits().empty()) {
    impl_->check_held_logits();
    impl_->use_held_logits(std::nullopt);
    --tokens;
  }
  if (!is_done() && tokens > 0) impl_->run(tokens);
  return impl_->new_text();
}

std::span<float> Generator::logits() {
  if (!is_done() && impl_->job().held_logits().empty()) impl_->run(0);
  return is_done() ? std::span<float>() : impl_->job().held_logits();
}

std::string_view Generator::force(Token token) {
  if (is_done()) fail(ErrorKind::invalid_argument, "the answer is done, so no token can be forced into it");
  impl_->handle().runtime().check_tokens({&token, 1});
  if (!logits().empty()) {  // They are empty after a stop request.
    impl_->check_held_logits();
    impl_->use_held_logits(token);
  }
  return impl_->new_text();
}

bool Generator::is_done() const { return impl_->job().has_finished(); }

std::span<const Token> Generator::tokens() const { return impl_->job().tokens(); }

std::string_view Generator::text() const { return impl_->job().text(); }

Generation Generator::finish() { return impl_->finish(); }

}  // namespace octavo
