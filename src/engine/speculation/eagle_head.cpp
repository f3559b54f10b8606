#include "engine/speculation/eagle_head.h"

#include "engine/speculation/eagle_pass.h"

namespace octavo::engine {
namespace {

// A draft preempts nobody: without free pages the tree stops growing.
bool reserve_draft_slots(const DraftContext& context, int count) {
  const int slots = context.sequence.stored + count;
  const std::lock_guard guard(context.books);
  return slots <= context.max_length && context.books.cache.reserve(context.sequence, slots);
}

}  // namespace

std::unique_ptr<ModelPass> EagleHead::make_pass(backend::Backend& model, int hidden_size) const {
  return std::make_unique<EaglePass>(dynamic_cast<backend::PairedBackend&>(model), *this, hidden_size);
}

std::span<backend::Segment> EagleHead::plan_level(const DraftContext& context, std::span<backend::Row> rows,
                                                  int first_row) {
  if (!reserve_draft_slots(context, static_cast<int>(rows.size()))) return {};
  for (backend::Row& row : rows.first(first_row)) row.read_only = true;
  segment_ = {backend::Stage::generate, context.sequence.pages, context.sequence.stored, rows};
  return {&segment_, 1};
}

}  // namespace octavo::engine
