#include "engine/speculation/assistant_head.h"

namespace octavo::engine {
namespace {

// A forward pass that leaves each sequence the features of the row that its last token was sampled from.
class AssistedPass final : public ModelPass {
 public:
  AssistedPass(backend::Backend& model, int hidden_size) : ModelPass(model), outputs_(hidden_size) {}

  void prepare(const backend::Batch& batch, std::span<const PlannedJob> planned) override {
    segments_ = batch.segments;
    first_outputs_.assign(1, 0);
    for (const backend::Segment& segment : segments_)
      first_outputs_.push_back(first_outputs_.back() + count_outputs(segment.rows));
    outputs_.reserve(first_outputs_.back());
    backend::Batch extended = batch;
    extended.last_outputs = {outputs_[0], outputs_[first_outputs_.back()]};
    ModelPass::prepare(extended, planned);
  }

  void after_commit(std::size_t segment, int row, cache::KvSequence& sequence) override {
    const std::span<const backend::Row> rows = segments_[segment].rows;
    if (!rows[row].wants_logits) return;
    const float* features = outputs_[first_outputs_[segment] + count_outputs(rows.first(row))];
    sequence.features.assign(features, features + outputs_.stride());
    sequence.features_end = rows[row].position + 1;
  }

 private:
  static int count_outputs(std::span<const backend::Row> rows) {
    return static_cast<int>(std::ranges::count_if(rows, &backend::Row::wants_logits));
  }

  std::span<const backend::Segment> segments_;
  std::vector<int> first_outputs_;  // By segment.
  base::RowBuffer<float> outputs_;
};

}  // namespace

std::unique_ptr<ModelPass> AssistantHead::make_pass(backend::Backend& model, int hidden_size) const {
  return std::make_unique<AssistedPass>(model, hidden_size);
}

// A read-only row in the last stored slot sees just the stored tokens. Each row is a segment, to have that
// slot.
std::span<backend::Segment> AssistantHead::plan_level(const DraftContext& context,
                                                      std::span<backend::Row> rows, int first_row) {
  const cache::KvSequence& sequence = context.sequence;
  if (sequence.stored == 0) return {};
  const std::span<const backend::Row> level = rows.subspan(first_row);
  for (std::size_t i = 0; i < level.size(); ++i) {
    backend::Row& row = level_rows_.at(i) = level[i];
    row.position = sequence.stored;
    row.parent = -1;
    row.read_only = true;
    segments_[i] = {backend::Stage::generate, sequence.pages, sequence.stored - 1, {&row, 1}};
  }
  return std::span(segments_).first(level.size());
}

}  // namespace octavo::engine
