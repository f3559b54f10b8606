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
constexpr double kMinLength = 1e-12;  // As in PyTorch's normalize, so that a zero vector stays zero.

// Pools the last hidden states of a sequence, in the order of their positions.
class EmbedJob final : public Job {
 public:
  EmbedJob(cache::KvSequence& sequence, const Runtime& runtime)
      : Job(sequence),
        runtime_(runtime),
        kind_(runtime.pooling().kind),
        next_(kind_ == Kind::last ? sequence.size() - 1 : 0),
        pooled_(runtime.spec().hidden_size, kind_ == Kind::max ? -HUGE_VAL : 0) {}

  Demand demand() const override { return plain_demand(next_, backend::Stage::prefill); }

  void fill_rows(int past, std::span<backend::Row> rows) const override {
    fill_plain_rows(past, rows);
    for (backend::Row& row : rows) row.wants_features = row.position >= next_;
  }

  std::span<const int> feature_layers() const override { return {&output_layer_, 1}; }

  void consume(const Outputs& outputs) override {
    for (std::size_t at = 0; at < outputs.features.size(); at += pooled_.size())
      add(outputs.features.subspan(at, pooled_.size()));
    done = next_ == sequence.size();
  }

  std::vector<float> result(int dimensions) const {
    const std::span<const double> kept = std::span(pooled_).first(dimensions);
    const double length = std::sqrt(std::inner_product(kept.begin(), kept.end(), kept.begin(), 0.0));
    double divisor = kind_ == Kind::max ? 1 : total_weight_;
    if (runtime_.pooling().normalises) divisor = std::max(length, kMinLength);
    std::vector<float> vector;
    for (const double value : kept) vector.push_back(static_cast<float>(value / divisor));
    return vector;
  }

 private:
  // Features come before the final norm, so this applies it.
  void add(std::span<const float> feature) {
    const double squares = std::inner_product(feature.begin(), feature.end(), feature.begin(), 0.0);
    const double scale =
        1 / std::sqrt(squares / static_cast<double>(feature.size()) + runtime_.spec().norm_epsilon);
    ++next_;
    const double weight = kind_ == Kind::weighted_mean ? next_ : 1;
    total_weight_ += weight;
    for (std::size_t i = 0; i < feature.size(); ++i) {
      const double state = feature[i] * scale * runtime_.final_norm()[i];
      pooled_[i] = kind_ == Kind::max ? std::max(pooled_[i], state) : pooled_[i] + weight * state;
    }
  }

  const Runtime& runtime_;
  int output_layer_ = runtime_.spec().layer_count();
  Kind kind_;
  int next_;  // The next position to pool.
  std::vector<double> pooled_;
  double total_weight_ = 0;
};

void check(const Runtime& runtime, std::span<const std::vector<Token>> texts, int dimensions) {
  if (const model::Pooling& pooling = runtime.pooling(); pooling.kind == Kind::none) {
    fail(ErrorKind::invalid_input,
         "the model gives no embeddings: {}; load an embedding model, or set pooling to last or mean",
         pooling.obstacle.empty() ? "its files name no pooling" : pooling.obstacle);
  }
  if (dimensions < 1 || dimensions > runtime.spec().hidden_size) {
    fail(ErrorKind::invalid_argument, "dimensions is {}, but must be from 1 to {}", dimensions,
         runtime.spec().hidden_size);
  }
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].empty()) fail(ErrorKind::invalid_input, "text {} is empty; leave it out", i);
    runtime.check_tokens(texts[i]);
    runtime.check_length(texts[i].size(), fmt::format("text {}", i));
  }
}

}  // namespace

std::vector<std::vector<float>> embed(const std::shared_ptr<Runtime>& runtime,
                                      std::span<const std::vector<Token>> texts,
                                      const EmbedOptions& options) {
  const int dimensions = options.dimensions.value_or(runtime->spec().hidden_size);
  check(*runtime, texts, dimensions);
  std::vector<std::vector<float>> vectors;
  while (vectors.size() < texts.size()) {
    std::deque<SequenceHandle> handles;
    std::deque<EmbedJob> jobs;
    std::vector<Job*> pointers;
    for (const auto& text :
         texts.subspan(vectors.size(), std::min(kTextsAtOnce, texts.size() - vectors.size()))) {
      cache::KvSequence& sequence = handles.emplace_back(runtime).sequence();
      sequence.tokens = text;
      if (runtime->pooling().kind == Kind::first)
        sequence.tokens.resize(1);  // The first token attends to no other.
      sequence.salt = cache::make_salt(options.cache_salt);
      runtime->plan_attention(sequence);
      pointers.push_back(&jobs.emplace_back(sequence, *runtime));
    }
    runtime->steps().run(pointers, options.cancel);
    if (options.cancel.stop_requested()) return {};
    for (const EmbedJob& job : jobs) vectors.push_back(job.result(dimensions));
  }
  return vectors;
}

}  // namespace octavo::engine
