#include "engine/jobs/embedding.h"

#include <cmath>
#include <deque>
#include <numeric>

#include "base/fail.h"
#include "engine/schedule/lease.h"

namespace octavo::engine {
namespace {

using Kind = model::Pooling::Kind;

constexpr std::size_t kTextsAtOnce = 64;

// Pools the last hidden states of a track, in the order of their positions.
class EmbedJob final : public Job {
 public:
  EmbedJob(cache::Track& track, const Runtime& runtime, std::stop_token cancel)
      : Job(track),
        runtime_(runtime),
        cancel_(std::move(cancel)),
        kind_(runtime.pooling().kind),
        next_(kind_ == Kind::last ? track.size() - 1 : 0),
        pooled_(runtime.spec().hidden_size, kind_ == Kind::max ? -HUGE_VAL : 0) {}

  Demand demand() const override { return plain_demand(next_, backend::Stage::prefill); }

  void describe(int past, std::span<backend::Row> rows) const override {
    describe_plain(past, rows);
    for (backend::Row& row : rows) row.wants_features = row.position >= next_;
  }

  std::span<const int> feature_layers() const override { return {&runtime_.spec().layers, 1}; }

  void take(const Outputs& outputs) override {
    for (std::size_t at = 0; at < outputs.features.size(); at += pooled_.size())
      add(outputs.features.subspan(at, pooled_.size()));
    done = next_ == track.size();
  }

  void poll() override { done = cancel_.stop_requested(); }

  std::vector<float> result(int dimensions) const {
    const std::span<const double> kept = std::span(pooled_).first(dimensions);
    const double length = std::sqrt(std::inner_product(kept.begin(), kept.end(), kept.begin(), 0.0));
    const double divisor = runtime_.pooling().normalises ? std::max(length, 1e-12)
                           : kind_ == Kind::max          ? 1
                                                         : weights_;
    std::vector<float> vector;
    for (const double value : kept) vector.push_back(static_cast<float>(value / divisor));
    return vector;
  }

 private:
  // A feature is taken before the final norm.
  void add(std::span<const float> feature) {
    const double squares = std::inner_product(feature.begin(), feature.end(), feature.begin(), 0.0);
    const double scale =
        1 / std::sqrt(squares / static_cast<double>(feature.size()) + runtime_.spec().norm_epsilon);
    ++next_;
    const double weight = kind_ == Kind::weighted_mean ? next_ : 1;
    weights_ += weight;
    for (std::size_t i = 0; i < feature.size(); ++i) {
      const double state = feature[i] * scale * runtime_.final_norm()[i];
      pooled_[i] = kind_ == Kind::max ? std::max(pooled_[i], state) : pooled_[i] + weight * state;
    }
  }

  const Runtime& runtime_;
  std::stop_token cancel_;
  Kind kind_;
  int next_;  // the position whose state comes next
  std::vector<double> pooled_;
  double weights_ = 0;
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
    std::deque<Lease> leases;
    std::deque<EmbedJob> jobs;
    std::vector<Job*> pointers;
    for (const auto& text :
         texts.subspan(vectors.size(), std::min(kTextsAtOnce, texts.size() - vectors.size()))) {
      cache::Track& track = leases.emplace_back(runtime).track();
      track.tokens = text;
      if (runtime->pooling().kind == Kind::first) track.tokens.resize(1);  // it sees nothing after it
      track.salt = cache::make_salt(options.cache_salt);
      runtime->plan_attention(track);
      pointers.push_back(&jobs.emplace_back(track, *runtime, options.cancel));
    }
    runtime->run(pointers);
    if (options.cancel.stop_requested()) return {};
    for (const EmbedJob& job : jobs) vectors.push_back(job.result(dimensions));
  }
  return vectors;
}

}  // namespace octavo::engine
