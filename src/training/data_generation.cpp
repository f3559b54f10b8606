#include "training/data_generation.h"

#include <deque>

#include "base/fail.h"
#include "base/text_file.h"
#include "engine/load/loading.h"
#include "engine/sequence_handle.h"
#include "options/paths.h"
#include "training/data_folder.h"
#include "training/head_folder.h"
#include "training/prompts.h"

namespace octavo::training {
namespace {

constexpr int kAnswersAtOnce = 48;
constexpr int kAnswerTokens = 256;
constexpr std::size_t kPassageBytes = 800;
// Answers are sampled, because greedy ones would get stuck in loops. The seed makes the data repeatable, and
// each answer still has draws of its own, because its index is its sample number.
constexpr Sampling kSampling{.temperature = 0.7F, .top_k = 40, .top_p = 0.95F, .seed = 0};

// Returns the first sentences of an answer, for later prompts to ask about. An answer that is short or
// contains code gives none.
std::optional<std::string> passage_in(const std::string& answer) {
  const std::size_t end = answer.rfind(". ", kPassageBytes);
  if (end == answer.npos || end < kPassageBytes / 3 || answer.find("```") != answer.npos) return std::nullopt;
  return answer.substr(0, end + 1);
}

class Writer {
 public:
  Writer(const engine::Loaded& loaded, const Tokenizer& tokenizer, const Prompts& prompts, DataFolder& data)
      : runtime_(loaded.runtime), tokenizer_(tokenizer), prompts_(prompts), data_(data) {
    for (const std::string& text : prompts.from_file()) encode(text);
  }

  void write_batch(base::Clock::time_point deadline, const std::function<void()>& after_step) {
    const auto start = base::Clock::now();
    // No answer is asked for again, so earlier ones would only fill the KV cache.
    runtime_->lock().cache.forget_prefixes();
    std::deque<engine::SequenceHandle> handles;
    std::deque<GenerateOptions> options;
    std::deque<RecordingJob> jobs;
    std::vector<engine::Job*> pointers;
    std::vector<bool> held_out;
    for (int index = data_.answers(); index < data_.answers() + kAnswersAtOnce; ++index) {
      const Prompts::Prompt prompt = prompts_.at(index, passages_);
      held_out.push_back(prompt.held_out);
      cache::KvSequence& sequence = handles.emplace_back(runtime_).sequence();
      sequence.tokens = encode(prompt.text);
      options.push_back({kSampling, kAnswerTokens});
      const RecordingJob::Request request{sequence, options.back(), runtime_->vocabulary(), index,
                                          runtime_->max_length()};
      pointers.push_back(&jobs.emplace_back(request, data_.layers(), deadline));
    }
    runtime_->steps().run(pointers, {}, after_step);

    std::vector<Recording> recordings;
    passages_.clear();
    for (RecordingJob& job : jobs) {
      const auto passage = passage_in(job.result().text);
      if (passage && !held_out[recordings.size()]) passages_.push_back(*passage);
      recordings.push_back(std::move(job.recording));
    }
    data_.add(recordings, held_out, base::milliseconds_since(start) / 1000);
  }

 private:
  std::vector<Token> encode(const std::string& text) const {
    std::vector<Token> tokens = tokenizer_.has_chat_template() ? tokenizer_.encode_chat({{{"user", text}}})
                                                               : tokenizer_.encode_prompt(text);
    runtime_->check_tokens(tokens);
    runtime_->check_length(tokens.size(), fmt::format("the prompt '{}'", base::printable(text, 40)), 1);
    return tokens;
  }

  std::shared_ptr<engine::Runtime> runtime_;
  const Tokenizer& tokenizer_;
  const Prompts& prompts_;
  DataFolder& data_;
  std::vector<std::string> passages_;  // Excerpts of the previous batch's answers.
};

}  // namespace

std::filesystem::path generate_training_data(const Plan& plan) {
  const Prompts prompts(plan.prompts);
  Options options = plan.options;
  for (const char* key : {"draft", "draft_tokens", "draft_depth", "disk_cache"}) {
    const auto given = options.values.find(key);
    if (given != options.values.end() && !options::means_none(given->second)) {
      fail(ErrorKind::invalid_argument, "{} has no effect on training; leave it out", key);
    }
  }
  options.values["draft"] = "none";
  refuse_foreign_files(plan.folder);
  const engine::Loaded loaded = engine::load(plan.model, options);
  DataFolder data(plan.folder, plan.model, loaded);
  const Tokenizer tokenizer(loaded.path.string(), options);
  Writer writer(loaded, tokenizer, prompts, data);
  while (data.answers() == 0 || data.seconds() < plan.seconds) {
    const auto start = base::Clock::now();
    const std::chrono::duration<double> left(plan.seconds - data.seconds());
    writer.write_batch(start + std::chrono::duration_cast<base::Clock::duration>(left), [&] {
      plan.on_progress(data.seconds() + base::milliseconds_since(start) / 1000, data.answer_tokens());
    });
  }
  std::filesystem::path trainer = std::filesystem::absolute(plan.folder) / "training/trainer";
  write_trainer(trainer);
  return trainer;
}

}  // namespace octavo::training
