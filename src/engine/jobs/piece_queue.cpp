#include "engine/jobs/piece_queue.h"

#include <utility>

namespace octavo::engine {
namespace {

// Room for the most that one step can give, so that a caller who keeps up causes no allocation.
constexpr std::size_t kReservedPieces = 64;
constexpr std::size_t kReservedTextBytes = 1024;

}  // namespace

PieceQueue::PieceQueue(const GenerateOptions& options, int prompt_tokens)
    : options_(options), prompt_tokens_(prompt_tokens) {
  if (!options.on_piece) return;
  for (Batch* batch : {&pending_, &delivering_}) {
    batch->pieces.reserve(kReservedPieces);
    batch->text_ends.reserve(kReservedPieces);
    batch->text.reserve(kReservedTextBytes);
    batch->alternatives.reserve(kReservedPieces * options.top_logprobs);
  }
}

void PieceQueue::push_prefill(int prefilled_tokens, int cached_tokens) {
  const std::lock_guard guard(mutex_);
  pending_.prefilled_tokens = prefilled_tokens;
  pending_.cached_tokens = cached_tokens;
}

void PieceQueue::push(const Piece& piece) {
  if (!options_.on_piece) return;
  const std::lock_guard guard(mutex_);
  pending_.text += piece.text;
  pending_.text_ends.push_back(pending_.text.size());
  pending_.alternatives.insert(pending_.alternatives.end(), piece.alternatives.begin(),
                               piece.alternatives.end());
  // This comes last, so that a failed allocation leaves no piece without its text.
  pending_.pieces.push_back(
      {.sample = piece.sample, .token = piece.token, .logprob = piece.logprob, .is_end = piece.is_end});
}

void PieceQueue::deliver() {
  Batch& batch = delivering_;
  batch.pieces.clear();
  batch.text_ends.clear();
  batch.text.clear();
  batch.alternatives.clear();
  {
    const std::lock_guard guard(mutex_);
    std::swap(pending_, batch);
  }
  // The count falls when the prompt is preempted, and that is not reported.
  if (batch.prefilled_tokens > delivered_prefill_) {
    const bool is_first = std::exchange(delivered_prefill_, batch.prefilled_tokens) == 0;
    if (is_first && options_.on_cached) options_.on_cached(batch.cached_tokens);
    if (options_.on_prefill) options_.on_prefill(delivered_prefill_, prompt_tokens_);
  }
  const std::size_t top = options_.top_logprobs;
  for (std::size_t i = 0, text_begin = 0; i < batch.pieces.size(); text_begin = batch.text_ends[i++]) {
    Piece piece = batch.pieces[i];
    piece.text = std::string_view(batch.text).substr(text_begin, batch.text_ends[i] - text_begin);
    piece.alternatives = std::span(batch.alternatives).subspan(i * top, top);
    options_.on_piece(piece);
  }
}

}  // namespace octavo::engine
