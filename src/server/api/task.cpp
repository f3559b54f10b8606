#include "server/api/task.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/unicode.h"
#include "server/api/choice_builder.h"
#include "server/api/unsupported.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxChoices = 4096;

// A whole response is built in memory, at some hundred bytes for each logprob.
constexpr std::size_t kMaxWholeLogprobs = std::size_t{1} << 20U;

// The distance between the seeds of a request's prompts. It is large, so requests with neighbouring seeds
// share no draws either.
constexpr std::uint64_t kSeedStride = 0xD1B54A32D192ED03U;

// Runs a task on the engine. A complete response is assembled from the same pieces as a streamed one.
class Run {
 public:
  Run(const Task& task, Writer& writer, Call& call)
      : task_(task), writer_(writer), call_(call), choices_(task.prompts.size() * task.samples) {}

  void operator()(Engine& engine) {
    call_.seed = task_.seed;
    GenerateOptions options = task_.options;
    options.sampling.seed = task_.seed;
    options.cancel = call_.abandoned();
    options.on_prefill = [this](int, int) { begin_stream(); };
    if (task_.only_prefills) {
      options.max_tokens = 1;  // The least that the engine takes. The token is discarded.
    } else {
      options.on_piece = [this](const Piece& piece) { on_piece(piece); };
    }
    for (const std::vector<Token>& prompt : task_.prompts) {
      samples_.clear();
      for (int sample = 0; sample < task_.samples; ++sample)
        samples_.emplace_back(task_, choices_[first_choice_ + sample]);
      std::vector<Generation> answers = engine.generate_many(prompt, task_.samples, options);
      if (task_.only_prefills) std::ranges::for_each(answers, discard_tokens);
      add_usage(answers);
      if (options.cancel.stop_requested()) return;
      for (int sample = 0; sample < task_.samples; ++sample)
        finish(sample, answers[sample], engine.context());
      first_choice_ += task_.samples;
      *options.sampling.seed += kSeedStride;
    }
    if (!task_.streams) return call_.respond(writer_.whole(choices_, call_.usage));
    writer_.end(call_, choices_);
    call_.end_stream();
  }

 private:
  struct Sample {
    Sample(const Task& task, Choice& choice) : parser(task.syntax), builder(task, choice) {}

    reply::Parser parser;
    ChoiceBuilder builder;
    std::size_t characters = 0;
  };

  static void discard_tokens(Generation& answer) {
    answer.tokens.clear();
    answer.stop_string.clear();
    answer.finish_reason = FinishReason::length;
  }

  void begin_stream() {
    if (!task_.streams || std::exchange(has_begun_, true)) return;
    writer_.begin(call_);
    call_.send_events();
  }

  void on_piece(const Piece& piece) {
    if (!call_.usage.first_token_ms) call_.usage.first_token_ms = call_.age_ms();
    Sample& sample = samples_[piece.sample];
    std::vector<ScoredToken> tokens;
    if (task_.has_logprobs && !piece.is_end)
      tokens.push_back({piece.token,
                        piece.logprob,
                        {piece.alternatives.begin(), piece.alternatives.end()},
                        sample.characters});
    sample.characters += base::count_characters(piece.text);
    const bool was_thinking = sample.parser.is_thinking();
    stream(piece.sample, sample.builder.add(sample.parser.push(piece.text)), tokens);
    if (was_thinking || sample.parser.is_thinking()) ++call_.usage.reasoning_tokens;
    if (!task_.streams && !tokens.empty()) keep(piece.sample, std::move(tokens.front()));
  }

  void keep(int sample, ScoredToken token) {
    kept_logprobs_ += 1 + token.alternatives.size();
    if (kept_logprobs_ > kMaxWholeLogprobs)
      throw Refusal(400, fmt::format("the response has more than {} logprobs; stream it", kMaxWholeLogprobs));
    choices_[first_choice_ + sample].tokens.push_back(std::move(token));
  }

  void finish(int index, const Generation& answer, int context) {
    Sample& sample = samples_[index];
    stream(index, sample.builder.finish(sample.parser.finish()), {});
    Choice& choice = choices_[first_choice_ + index];
    const int written = static_cast<int>(answer.tokens.size());
    choice.is_cut_off = answer.finish_reason == FinishReason::length;
    choice.fills_context =
        choice.is_cut_off && answer.prompt_tokens + written >= context && task_.options.max_tokens != written;
    choice.stop_string = answer.stop_string;
  }

  void stream(int sample, std::span<const reply::Part> parts, std::span<const ScoredToken> tokens) {
    if (!task_.streams) return;
    begin_stream();
    writer_.update(call_, first_choice_ + sample, parts, tokens);
    call_.send_events();
  }

  void add_usage(const std::vector<Generation>& answers) {
    Usage& usage = call_.usage;
    usage.prompt_tokens += answers.front().prompt_tokens;
    usage.cached_tokens += std::ranges::min(answers, {}, &Generation::cached_tokens).cached_tokens;
    usage.replayed_tokens += answers.front().replayed_tokens;
    usage.prefill_ms += answers.front().prefill_ms;
    const Generation& longest = *std::ranges::max_element(answers, {}, &Generation::decode_ms);
    usage.decode_ms += longest.decode_ms;
    usage.decoded += std::max(static_cast<int>(longest.tokens.size()) - 1, 0);
    for (const Generation& answer : answers) {
      usage.output_tokens += static_cast<int>(answer.tokens.size());
      usage.proposed += answer.draft.proposed;
      usage.accepted += answer.draft.accepted;
    }
  }

  const Task& task_;
  Writer& writer_;
  Call& call_;
  std::vector<Choice> choices_;
  int first_choice_ = 0;  // The index of the current prompt's first choice.
  std::deque<Sample> samples_;
  std::size_t kept_logprobs_ = 0;
  bool has_begun_ = false;
};

}  // namespace

bool Choice::last_part_is_whole() const {
  return !parts.empty() && parts.back().kind == reply::Part::Kind::call ? !ends_inside_call : !is_cut_off;
}

Work make_work(Task task, std::shared_ptr<Writer> writer, Body& body, const Model& model) {
  refuse_unread_generation_fields(body);
  if (task.prompts.size() * task.samples > kMaxChoices)
    body["n"].refuse(
        fmt::format("times the prompts is more than {} answers; send several requests", kMaxChoices));
  // The engine would refuse a long prompt too, but only after the request has been queued, when a stream may
  // already have sent status 200.
  for (const std::vector<Token>& prompt : task.prompts) model.check_length(prompt);
  Work work;
  if (task.streams) work.stream = writer->protocol();
  work.run = [task = std::move(task), writer = std::move(writer), &model](Call& call) {
    Run(task, *writer, call)(model.engine);
  };
  return work;
}

}  // namespace octavo::server::api
