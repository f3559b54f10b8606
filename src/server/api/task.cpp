#include "server/api/task.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/unicode.h"

namespace octavo::server::api {
namespace {

using Kind = reply::Part::Kind;

// Runs a task on the engine. A complete response is assembled from the same pieces as a streamed one.
class Run {
 public:
  Run(const Task& task, Writer& writer, Call& call)
      : task_(task), writer_(writer), call_(call), choices_(task.prompts.size() * task.samples) {}

  void operator()(Engine& engine) {
    GenerateOptions options = task_.options;
    options.cancel = call_.abandoned();
    options.on_prefill = [this](int, int) { begin_stream(); };
    options.on_piece = [this](const Piece& piece) { on_piece(piece); };
    for (const std::vector<Token>& prompt : task_.prompts) {
      samples_.clear();
      for (int sample = 0; sample < task_.samples; ++sample)
        samples_.push_back({reply::Parser(task_.syntax)});
      const std::vector<Generation> answers = engine.generate_many(prompt, task_.samples, options);
      add_usage(answers);
      if (options.cancel.stop_requested()) return;
      for (int sample = 0; sample < task_.samples; ++sample) finish(sample, answers[sample]);
      first_choice_ += task_.samples;
    }
    if (!task_.streams) return call_.respond(writer_.whole(choices_, call_.usage));
    writer_.end(call_, choices_);
    call_.end_stream();
  }

 private:
  struct Sample {
    reply::Parser parser;
    std::size_t characters = 0;
  };

  void begin_stream() {
    if (!task_.streams || std::exchange(has_begun_, true)) return;
    writer_.begin(call_);
    call_.send_events();
  }

  void on_piece(const Piece& piece) {
    if (!call_.usage.first_token_ms) call_.usage.first_token_ms = call_.age_ms();
    Sample& sample = samples_[piece.sample];
    std::vector<ScoredToken>& tokens = choices_[first_choice_ + piece.sample].tokens;
    const bool is_scored = task_.has_logprobs && !piece.is_end;
    if (is_scored)
      tokens.push_back({piece.token,
                        piece.logprob,
                        {piece.alternatives.begin(), piece.alternatives.end()},
                        sample.characters});
    sample.characters += base::count_characters(piece.text);
    const bool was_thinking = sample.parser.is_thinking();
    add_parts(piece.sample, sample.parser.push(piece.text), std::span(tokens).last(is_scored ? 1 : 0));
    if (was_thinking || sample.parser.is_thinking()) ++call_.usage.reasoning_tokens;
  }

  void finish(int sample, const Generation& answer) {
    add_parts(sample, samples_[sample].parser.finish(), {});
    Choice& choice = choices_[first_choice_ + sample];
    choice.is_cut_off = answer.finish_reason == FinishReason::length;
    choice.stop_string = answer.stop_string;
  }

  void add_parts(int sample, std::vector<reply::Part> parts, std::span<const ScoredToken> tokens) {
    Choice& choice = choices_[first_choice_ + sample];
    std::vector<reply::Part> kept;
    for (reply::Part& part : parts) {
      if (part.kind == Kind::call && task_.one_call && choice.has_calls()) continue;
      if (part.kind == Kind::call) part.call.id = make_id("call_");
      if (part.kind != Kind::call && !choice.parts.empty() && choice.parts.back().kind == part.kind) {
        choice.parts.back().text += part.text;
      } else {
        choice.parts.push_back(part);
      }
      kept.push_back(std::move(part));
    }
    if (!task_.streams) return;
    begin_stream();
    writer_.update(call_, first_choice_ + sample, kept, tokens);
    call_.send_events();
  }

  void add_usage(const std::vector<Generation>& answers) {
    Usage& usage = call_.usage;
    usage.prompt_tokens += answers.front().prompt_tokens;
    usage.cached_tokens += std::ranges::min(answers, {}, &Generation::cached_tokens).cached_tokens;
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
  std::vector<Sample> samples_;
  bool has_begun_ = false;
};

}  // namespace

bool Choice::has_calls() const { return std::ranges::count(parts, Kind::call, &reply::Part::kind) > 0; }

Work make_work(Task task, std::shared_ptr<Writer> writer, const Model& model) {
  // The engine would refuse a long prompt too, but only after the request has been queued, when a stream may
  // already have sent status 200.
  for (const std::vector<Token>& prompt : task.prompts) {
    if (std::ssize(prompt) < model.engine.context()) continue;
    throw Refusal(
        400,
        fmt::format("the prompt is too long: it has {} tokens, and must fit with its answer in a context of "
                    "{}; shorten it, or start the server with a higher --context or --cache-memory",
                    prompt.size(), model.engine.context()),
        "", "context_length_exceeded");
  }
  const bool streams = task.streams;
  return {.run = [task = std::move(task), writer = std::move(writer),
                  &model](Call& call) { Run(task, *writer, call)(model.engine); },
          .streams = streams};
}

}  // namespace octavo::server::api
