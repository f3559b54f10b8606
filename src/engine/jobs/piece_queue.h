#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "octavo/generation.h"

namespace octavo::engine {

// Carries an answer's progress from the thread that is stepping to the caller's thread, which runs the
// callbacks. The steps go on while a callback is slow, and the queue then grows.
class PieceQueue {
 public:
  // `options` must outlive the queue.
  PieceQueue(const GenerateOptions& options, int prompt_tokens);

  void push_prefill(int prefilled_tokens, int cached_tokens);
  void push(const Piece& piece);  // It copies the piece's text and alternatives.

  // Calls back with all that was pushed since the last call.
  void deliver();

 private:
  struct Batch {
    int prefilled_tokens = 0, cached_tokens = 0;
    std::vector<Piece> pieces;  // Their views are empty. They are made from the rest at delivery.
    std::vector<std::size_t> text_ends;
    std::string text;
    std::vector<Alternative> alternatives;
  };

  const GenerateOptions& options_;
  int prompt_tokens_;
  int delivered_prefill_ = 0;
  std::mutex mutex_;  // It guards `pending_`.
  Batch pending_;
  Batch delivering_;
};

}  // namespace octavo::engine
