#include "server/api/task.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/unicode.h"
#include "server/api/choice_builder.h"
#include "server/api/progress_report.h"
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
  Run(const Task& task, const Model& model, Writer& writer, Call& call)
      : task_(task),
        model_(model),
        writer_(writer),
        call_(call),
        choices_(task.prompts.size() * task.samples) {}

  void operator()() {
    Engine& engine = model_.engine;
    const base::Clock::time_point started = base::Clock::now();
    call_.log(fmt::format("started prompt={}", task_.prompts.front().size()));
    call_.seed = task_.seed;
    GenerateOptions options = task_.options;
    options.sampling.seed = task_.seed;
    options.cancel = call_.abandoned();
    options.on_cached = [this](int tokens) {
      progress_.set_cached(tokens);
      report_prefill(progress_.cached());
    };
    options.on_prefill = [this](int done, int total) {
      report_prefill(done);
      if (done < total && call_.is_progress_due()) call_.log(fmt::format("prefilled {} of {}", done, total));
    };
    if (task_.only_prefills) {
      options.max_tokens = 1;  // The least that the engine takes. The token is discarded.
    } else {
      options.on_piece = [this](const Piece& piece) { on_piece(piece); };
    }
    for (const std::vector<Token>& prompt : task_.prompts) {
      progress_ = ProgressReport(static_cast<int>(prompt.size()));
      samples_.clear();
      for (int sample = 0; sample < task_.samples; ++sample)
        samples_.emplace_back(task_, choices_[first_choice_ + sample]);
      if (task_.scores_prompts) score(prompt, options);
      std::vector<Generation> answers = engine.generate_many(prompt, task_.samples, options);
      // Scoring has run every token, and left their KV for the answer.
      for (Generation& answer : answers) answer.cached_tokens *= task_.scores_prompts ? 0 : 1;
      if (task_.only_prefills) std::ranges::for_each(answers, discard_tokens);
      add_usage(answers);
      if (options.cancel.stop_requested()) return;
      if (first_choice_ == 0 && !task_.scores_prompts)
        call_.usage.cache_miss =
            model_.listing->history.add(prompt, options, answers.front(), started, model_.tokenizer);
      for (int sample = 0; sample < task_.samples; ++sample)
        finish(sample, answers[sample], engine.context());
      first_choice_ += task_.samples;
      *options.sampling.seed += kSeedStride;
    }
    call_.usage.total_ms = call_.age_ms();
    if (!task_.streams) {
      Json json = writer_.whole(choices_, call_.usage);
      if (task_.shows_prompt && json.is_object()) json["__verbose"] = verbose_json();
      return call_.respond(json);
    }
    writer_.end(call_, choices_);
    if (task_.streams_timings) call_.add_to_last_event("timings", timings_json(call_.usage));
    if (task_.shows_prompt) call_.add_to_last_event("__verbose", verbose_json());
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

  void score(std::span<const Token> prompt, const GenerateOptions& options) {
    count_logprobs(prompt.size() * task_.samples * (1 + options.top_logprobs));
    const Scores scores = model_.engine.score_prompt(prompt, options);
    std::vector<ScoredToken> tokens;
    std::size_t characters = 0;
    for (std::size_t at = 0; at <= scores.logprobs.size(); ++at) {
      ScoredToken& scored = tokens.emplace_back(
          ScoredToken{.token = prompt[at], .offset = characters, .is_first_of_prompt = at == 0});
      characters += base::count_characters(model_.tokenizer.bytes(prompt[at]));
      if (at == 0) continue;
      const auto others =
          std::span(scores.alternatives).subspan((at - 1) * options.top_logprobs, options.top_logprobs);
      scored.logprob = scores.logprobs[at - 1];
      scored.alternatives.assign(others.begin(), others.end());
    }
    for (int sample = 0; sample < task_.samples; ++sample) {
      choices_[first_choice_ + sample].prompt = tokens;
      samples_[sample].characters = characters;
    }
  }

  // A stream starts once the engine has taken the request, so that an error before then gets its own status.
  void open_choices() {
    const int end = first_choice_ + task_.samples;
    if (!task_.streams || opened_ == end) return;
    for (; opened_ < end; ++opened_) writer_.open_choice(call_, opened_, choices_[opened_]);
    call_.send_events();
  }

  void report_prefill(int processed) {
    open_choices();
    if (!task_.streams_progress) return;
    call_.add_event(writer_.empty_event());
    call_.add_to_last_event("prompt_progress", progress_.prefill(processed));
    call_.send_events();
  }

  Json verbose_json() const { return {{"prompt", model_.tokenizer.decode(task_.prompts.front())}}; }

  std::vector<reply::Part> shown(std::vector<reply::Part> parts) const {
    if (task_.hides_thinking)
      std::erase_if(parts, [](const reply::Part& part) { return part.kind == reply::Part::Kind::reasoning; });
    return parts;
  }

  void on_piece(const Piece& piece) {
    if (!call_.usage.first_token_ms) call_.usage.first_token_ms = call_.age_ms();
    if (++pieces_; call_.is_progress_due()) call_.log(fmt::format("generated {}", pieces_));
    progress_.count_token();
    Sample& sample = samples_[piece.sample];
    std::vector<ScoredToken> tokens;
    // lm-evaluation-harness drops the last token of an echo, so an end token is listed there too.
    if (task_.has_logprobs && (!piece.is_end || task_.scores_prompts))
      tokens.push_back({piece.token,
                        piece.logprob,
                        {piece.alternatives.begin(), piece.alternatives.end()},
                        sample.characters});
    sample.characters += base::count_characters(piece.text);
    const bool was_thinking = sample.parser.is_thinking();
    const std::vector<reply::Part> parts = sample.builder.add(shown(sample.parser.push(piece.text)));
    if (was_thinking || sample.parser.is_thinking()) {
      ++call_.usage.reasoning_tokens;
      if (task_.hides_thinking) tokens.clear();
    }
    stream(piece.sample, parts, tokens);
    if (!task_.streams && !tokens.empty()) keep(piece.sample, std::move(tokens.front()));
  }

  void count_logprobs(std::size_t count) {
    kept_logprobs_ += count;
    if (kept_logprobs_ <= kMaxWholeLogprobs) return;
    throw Refusal(400, fmt::format("the response has more than {} logprobs; {}", kMaxWholeLogprobs,
                                   task_.scores_prompts ? "send fewer prompts at a time" : "stream it"));
  }

  void keep(int sample, ScoredToken token) {
    count_logprobs(1 + token.alternatives.size());
    choices_[first_choice_ + sample].tokens.push_back(std::move(token));
  }

  void finish(int index, const Generation& answer, int context) {
    Sample& sample = samples_[index];
    stream(index, sample.builder.finish(shown(sample.parser.finish())), {});
    Choice& choice = choices_[first_choice_ + index];
    const int written = static_cast<int>(answer.tokens.size());
    choice.is_cut_off = answer.finish_reason == FinishReason::length;
    choice.fills_context =
        choice.is_cut_off && answer.prompt_tokens + written >= context && task_.options.max_tokens != written;
    choice.stop_string = answer.stop_string;
    choice.token_ids = answer.tokens;
  }

  void stream(int sample, std::span<const reply::Part> parts, std::span<const ScoredToken> tokens) {
    if (!task_.streams) return;
    open_choices();
    writer_.update(call_, first_choice_ + sample, parts, tokens);
    if (task_.streams_timings) call_.add_to_last_event("timings", progress_.timings());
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
  const Model& model_;
  Writer& writer_;
  Call& call_;
  std::vector<Choice> choices_;
  int first_choice_ = 0;  // The index of the current prompt's first choice.
  std::deque<Sample> samples_;
  ProgressReport progress_{0};
  std::size_t kept_logprobs_ = 0;
  int opened_ = 0;  // The choices that the stream has opened.
  int pieces_ = 0;
};

}  // namespace

std::string joined(std::span<const reply::Part> parts, reply::Part::Kind kind) {
  std::string text;
  for (const reply::Part& part : parts) text += part.kind == kind ? part.text : "";
  return text;
}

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
  // The server's stop strings could cut a structured answer short.
  GenerateOptions& options = task.options;
  if (options.stop.empty() && options.json_schema.empty() && options.structural_tag.empty() &&
      options.grammar.empty() && options.regex.empty())
    options.stop = model.settings.defaults.stop;
  Work work;
  if (task.streams) work.stream = writer->protocol();
  work.run = [task = std::move(task), writer = std::move(writer), &model](Call& call) {
    Run(task, model, *writer, call)();
  };
  return work;
}

}  // namespace octavo::server::api
