#include "engine/jobs/embedding.h"

#include <cmath>
#include <deque>
#include <numeric>

#include "base/fail.h"
#include "engine/sequence_handle.h"

namespace octavo::engine {
namespace {

using Kind = model::Pooling::Kind;

constexpr std::size_t kTextsAtOnce = 64;

// Pools the last hidden states of a sequence, in the order of their positions.
class EmbedJob final : public Job {
 public:
  EmbedJob(cache::KvSequence& sequence, const PooledText& text, const Runtime& runtime)
      : Job(sequence),
        runtime_(runtime),
        kind_(runtime.pooling().kind),
        next_(std::min(kind_ == Kind::last ? kAll : text.unpooled, static_cast<int>(text.tokens.size()) - 1)),
        end_(kind_ == Kind::first ? next_ + 1 : static_cast<int>(text.tokens.size())),
        second_text_(runtime.spec().token_types > 1 ? text.second_text : kAll),
        pooled_(runtime.spec().hidden_size, kind_ == Kind::max ? -HUGE_VAL : 0) {
    sequence.tokens = text.tokens;
    if (runtime.spec().is_encoder()) {
      sequence.is_shareable = false;
      sequence.whole_ranges = {{0, sequence.size()}};
    } else {
      sequence.tokens.resize(end_);  // No token attends to a later one.
    }
  }

  Demand demand() const override { return plain_demand(next_, backend::Stage::prefill); }

  void fill_rows(int past, std::span<backend::Row> rows) const override {
    fill_plain_rows(past, rows);
    for (backend::Row& row : rows) {
      row.wants_features = row.position >= next_ && row.position < end_;
      row.token_type = row.position >= second_text_ ? 1 : 0;
    }
  }

  std::span<const int> feature_layers() const override { return {&output_layer_, 1}; }

  void consume(const Outputs& outputs) override {
    for (std::size_t at = 0; at < outputs.features.size(); at += pooled_.size())
      add(outputs.features.subspan(at, pooled_.size()));
    done = next_ == end_;
  }

  std::vector<double> result() const {
    std::vector<double> vector = pooled_;
    for (double& value : vector) value /= kind_ == Kind::max ? 1 : total_weight_;
    for (const model::DenseLayer& layer : runtime_.pooling().layers) vector = layer(vector);
    return vector;
  }

 private:
  static constexpr int kAll = std::numeric_limits<int>::max();

  // Features come before the final norm, so this applies it, if the model has one.
  void add(std::span<const float> feature) {
    const std::span<const float> norm = runtime_.final_norm();
    double scale = 1;
    if (!norm.empty()) {
      const double squares = std::inner_product(feature.begin(), feature.end(), feature.begin(), 0.0);
      scale /= std::sqrt(squares / static_cast<double>(feature.size()) + runtime_.spec().norm_epsilon);
    }
    ++next_;
    const double weight = kind_ == Kind::weighted_mean ? next_ : 1;
    total_weight_ += weight;
    for (std::size_t i = 0; i < feature.size(); ++i) {
      const double state = norm.empty() ? feature[i] : feature[i] * scale * norm[i];
      pooled_[i] = kind_ == Kind::max ? std::max(pooled_[i], state) : pooled_[i] + weight * state;
    }
  }

  const Runtime& runtime_;
  int output_layer_ = runtime_.spec().layer_count();
  Kind kind_;
  int next_, end_;  // The positions that are still to be pooled.
  int second_text_;
  std::vector<double> pooled_;
  double total_weight_ = 0;
};

}  // namespace

std::vector<std::vector<double>> pool_texts(const std::shared_ptr<Runtime>& runtime,
                                            std::span<const PooledText> texts, const std::string& cache_salt,
                                            const std::stop_token& cancel) {
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].tokens.empty()) fail(ErrorKind::invalid_input, "text {} is empty; leave it out", i);
    runtime->check_tokens(texts[i].tokens);
    runtime->check_length(texts[i].tokens.size(), fmt::format("text {}", i));
  }
  std::vector<std::vector<double>> vectors;
  while (vectors.size() < texts.size()) {
    std::deque<SequenceHandle> handles;
    std::deque<EmbedJob> jobs;
    std::vector<Job*> pointers;
    for (const PooledText& text :
         texts.subspan(vectors.size(), std::min(kTextsAtOnce, texts.size() - vectors.size()))) {
      cache::KvSequence& sequence = handles.emplace_back(runtime).sequence();
      sequence.salt = cache::make_salt(cache_salt);
      pointers.push_back(&jobs.emplace_back(sequence, text, *runtime));
      runtime->plan_attention(sequence);
    }
    runtime->steps().run(pointers, cancel);
    if (cancel.stop_requested()) return {};
    for (const EmbedJob& job : jobs) vectors.push_back(job.result());
  }
  return vectors;
}

}  // namespace octavo::engine
